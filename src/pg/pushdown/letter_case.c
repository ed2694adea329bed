/*
 * lower and upper. The core's threads cannot call PostgreSQL, so under ICU they call that library,
 * and otherwise they look each character up in a table of PostgreSQL's own answers.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/pg_locale.h"
#ifdef USE_ICU
#include <unicode/ucasemap.h>
#endif

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/pushdown/translate.h"

/* Unicode's letters that have a case are all in its first two planes. */
#define CASED_CODE_POINTS 0x20000

typedef struct KnownCase
{
	Oid collation;
	cl_letter_case letter_case;
} KnownCase;

/* Collations do not change, so these last as long as the backend. */
static List *known_cases = NIL;

/* Runs on the core's threads: the UTF-8 helpers that it calls touch no state. */
static int64_t
convert_by_table(const void *context, cl_bytes text, char *out, size_t capacity)
{
	const pg_wchar *table = context;
	size_t size = 0;

	for (size_t at = 0; at < text.size;)
	{
		const unsigned char *bytes = (const unsigned char *) text.data + at;
		unsigned char converted[MAX_MULTIBYTE_CHAR_LEN];
		size_t length = pg_utf_mblen(bytes);
		bool valid = length <= text.size - at && pg_utf8_islegal(bytes, (int) length);

		length = valid ? length : 1;
		at += length;
		if (valid && utf8_to_unicode(bytes) < CASED_CODE_POINTS)
		{
			bytes = unicode_to_utf8(table[utf8_to_unicode(bytes)], converted);
			length = pg_utf_mblen(bytes);
		}
		if (size + length <= capacity)
			memcpy(out + size, bytes, length);
		size += length;
	}
	return (int64_t) size;
}

static char *
convert_in_postgres(const char *text, Oid collation, bool upper)
{
	return (upper ? str_toupper : str_tolower)(text, strlen(text), collation);
}

static bool
is_character(pg_wchar code)
{
	return code != 0 && !is_utf16_surrogate_first(code) && !is_utf16_surrogate_second(code);
}

/* Whether each character becomes one other, whatever its neighbours. Not so under pg_unicode_fast.
 */
static bool
maps_one_to_one(Oid collation)
{
	const char *sharp_s = "\xC3\x9F";

	return pg_mbstrlen(convert_in_postgres(sharp_s, collation, true)) == 1;
}

static const pg_wchar *
tabulate(Oid collation, bool upper)
{
	unsigned char *all = palloc0((size_t) CASED_CODE_POINTS * MAX_MULTIBYTE_CHAR_LEN);
	unsigned char *next = all;
	pg_wchar *table;

	for (pg_wchar code = 0; code < CASED_CODE_POINTS; code++)
		next += is_character(code) ? pg_utf_mblen(unicode_to_utf8(code, next)) : 0;
	next = (unsigned char *) convert_in_postgres((char *) all, collation, upper);
	table = MemoryContextAllocZero(TopMemoryContext, CASED_CODE_POINTS * sizeof(pg_wchar));
	for (pg_wchar code = 0; code < CASED_CODE_POINTS && *next != '\0'; code++)
	{
		table[code] = is_character(code) ? utf8_to_unicode(next) : code;
		next += is_character(code) ? pg_utf_mblen(next) : 0;
	}
	return table;
}

#ifdef USE_ICU
static int64_t
convert_by_icu(bool upper, const UCaseMap *map, cl_bytes text, char *out, size_t capacity)
{
	UErrorCode status = U_ZERO_ERROR;
	int32_t size = (upper ? ucasemap_utf8ToUpper : ucasemap_utf8ToLower)(
	    map, out, (int32_t) Min(capacity, PG_INT32_MAX), text.data, (int32_t) text.size, &status);

	return U_SUCCESS(status) || status == U_BUFFER_OVERFLOW_ERROR ? size : -1;
}

static int64_t
lower_by_icu(const void *context, cl_bytes text, char *out, size_t capacity)
{
	return convert_by_icu(false, context, text, out, capacity);
}

static int64_t
upper_by_icu(const void *context, cl_bytes text, char *out, size_t capacity)
{
	return convert_by_icu(true, context, text, out, capacity);
}
#endif

/* False if the core has no way to apply the collation's rules. */
static bool
choose_converter(Oid collation, cl_letter_case *letter_case)
{
#ifdef USE_ICU
	pg_locale_t locale = pg_newlocale_from_collation(collation);
	UErrorCode status = U_ZERO_ERROR;

	if (locale != NULL && locale->provider == COLLPROVIDER_ICU)
	{
		letter_case->convert = letter_case->upper ? upper_by_icu : lower_by_icu;
		letter_case->name = psprintf("ICU %s %s", U_ICU_VERSION, locale->info.icu.locale);
		letter_case->context = ucasemap_open(locale->info.icu.locale, 0, &status);
		if (U_FAILURE(status))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			        errmsg("could not open a case map for locale \"%s\": %s",
			               locale->info.icu.locale, u_errorName(status)));
		return true;
	}
#endif
	if (!maps_one_to_one(collation))
		return false;
	letter_case->convert = convert_by_table;
	letter_case->context = tabulate(collation, letter_case->upper);
	letter_case->name = psprintf(
	    "table " UINT64_FORMAT,
	    hash_bytes_extended(letter_case->context, CASED_CODE_POINTS * sizeof(pg_wchar), 0));
	return true;
}

static const cl_letter_case *
find_letter_case(Oid collation, bool upper)
{
	static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
	KnownCase found = {collation, {.upper = upper, .name = "ASCII"}};
	MemoryContext previous;
	KnownCase *known;
	ListCell *cell;

	foreach (cell, known_cases)
	{
		known = lfirst(cell);
		if (known->collation == collation && known->letter_case.upper == upper)
			return &known->letter_case;
	}

	/* Turkish has a dotless i. */
	found.letter_case.plain_ascii =
	    strcmp(convert_in_postgres(letters, collation, upper),
	           (upper ? asc_toupper : asc_tolower)(letters, strlen(letters))) == 0;
	if (!compat_ctype_is_c(collation) && !choose_converter(collation, &found.letter_case))
		return NULL;
	previous = MemoryContextSwitchTo(TopMemoryContext);
	known = palloc(sizeof(KnownCase));
	*known = found;
	known->letter_case.name = pstrdup(found.letter_case.name);
	known_cases = lappend(known_cases, known);
	MemoryContextSwitchTo(previous);
	return &known->letter_case;
}

const cl_expr *
change_case(QueryBuilder *builder, const cl_expr *input, Oid collation, bool upper)
{
	const cl_letter_case *letter_case;
	const cl_expr *result;

	if (input == NULL)
		return NULL;
	if (!OidIsValid(collation))
		return builder_refuse(builder, "the collation is ambiguous");
	if (GetDatabaseEncoding() != PG_UTF8 && !compat_ctype_is_c(collation))
		return builder_refuse(builder,
		                      "changing case needs the C collation or a database in UTF-8");
	letter_case = find_letter_case(collation, upper);
	if (letter_case == NULL)
		return builder_refuse(builder, "changing case under collation \"%s\" is not supported",
		                      get_collation_name(collation));
	lake_check(cl_expr_change_case(builder->query, input, letter_case, &result));
	return result;
}
