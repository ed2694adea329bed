/* Text in files: its encoding, and the stable text form of types that Delta lacks. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/xml.h"

#include "pg/types/internal.h"

/* How much of the session must be set aside while a type's input or output function runs. */
typedef enum Isolation
{
	ISOLATE_NOTHING,
	ISOLATE_STYLES, /* The variables of Styles, which are cheap to swap. */
	ISOLATE_ALL,    /* Also search_path and lc_monetary, which are not. */
} Isolation;

typedef struct Styles
{
	int date_style;
	int date_order;
	int interval_style;
	pg_tz *time_zone;
	int float_digits;
	int bytea_output;
	int xml_option;
	bool array_nulls;
	bool quote_all;
} Styles;

struct TextForm
{
	const char *column;
	FmgrInfo input;
	FmgrInfo output;
	Oid io_param;
	int32 typmod;
	Isolation isolation;
	Styles styles;
};

static void
name_column(void *column)
{
	errcontext("column \"%s\" of a lake table", (const char *) column);
}

/* Makes errors name `column` until the caller pops `context` off error_context_stack. */
static void
push_column_context(ErrorContextCallback *context, const char *column)
{
	context->callback = name_column;
	context->arg = unconstify(char *, column);
	context->previous = error_context_stack;
	error_context_stack = context;
}

/* Whether every byte is from 1 to 127, and so means the same in all encodings. */
static inline bool
is_plain_ascii(cl_bytes text)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	uint64 seen = 0;
	uint64 word;

	/* Subtracting one sets the high bit of a zero byte. */
	if (text.size < sizeof(word))
	{
		for (size_t i = 0; i < text.size; i++)
			seen |= (uint8) (text.data[i] | (text.data[i] - 1));
	}
	else
	{
		for (size_t i = 0; i + sizeof(word) < text.size; i += sizeof(word))
		{
			memcpy(&word, text.data + i, sizeof(word));
			seen |= word | (word - ones);
		}
		memcpy(&word, text.data + text.size - sizeof(word), sizeof(word));
		seen |= word | (word - ones);
	}
	return (seen & ones << 7) == 0;
}

static cl_bytes
convert(const char *column, cl_bytes text, char *(*function)(const char *, int, int) )
{
	ErrorContextCallback context;
	const char *result;

	if (!AllocSizeIsValid(text.size))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("value in column \"%s\" is too large", column));
	push_column_context(&context, column);
	result = function(text.data, (int) text.size, PG_UTF8);
	error_context_stack = context.previous;
	return result == text.data ? text : (cl_bytes){strlen(result), result};
}

cl_bytes
text_from_utf8(const char *column, cl_bytes text)
{
	return likely(is_plain_ascii(text)) ? text : convert(column, text, pg_any_to_server);
}

cl_bytes
text_to_utf8(const char *column, cl_bytes text)
{
	if (GetDatabaseEncoding() == PG_UTF8 || is_plain_ascii(text))
		return text;
	return convert(column, text, pg_server_to_any);
}

/* The reg* types print the name of the object whose OID they hold. */
static bool
is_object_reference(Oid type)
{
	return type == REGPROCOID || type == REGPROCEDUREOID || type == REGOPEROID ||
	       type == REGOPERATOROID || type == REGCLASSOID || type == REGCOLLATIONOID ||
	       type == REGTYPEOID || type == REGROLEOID || type == REGNAMESPACEOID ||
	       type == REGCONFIGOID || type == REGDICTIONARYOID;
}

static bool
depends_on_path_or_locale(Oid type)
{
	return type == MONEYOID || is_object_reference(type);
}

static Isolation
isolation_for(Oid type)
{
	if (type == NUMERICOID || type == JSONBOID || type == JSONOID || type == BPCHAROID ||
	    type == UUIDOID || type_is_enum(type) || is_object_reference(type))
		return ISOLATE_NOTHING;
	return lake_type_has_part(type, depends_on_path_or_locale) ? ISOLATE_ALL : ISOLATE_STYLES;
}

TextForm *
text_form_create(const char *column, Oid type, int32 typmod)
{
	TextForm *form = palloc(sizeof(TextForm));
	Oid function;
	bool is_varlena;

	form->column = column;
	form->typmod = typmod;
	form->isolation = isolation_for(type);
	form->styles = (Styles){.date_style = USE_ISO_DATES,
	                        .date_order = DATEORDER_YMD,
	                        .interval_style = INTSTYLE_ISO_8601,
	                        .time_zone = pg_tzset("GMT"),
	                        .float_digits = 1,
	                        .bytea_output = BYTEA_OUTPUT_HEX,
	                        .xml_option = XMLOPTION_CONTENT,
	                        .array_nulls = true,
	                        .quote_all = false};

	getTypeInputInfo(type, &function, &form->io_param);
	fmgr_info(function, &form->input);

	/* A reference outlives a rename, as it does in a heap table, only as a number. */
	getTypeOutputInfo(is_object_reference(type) ? OIDOID : type, &function, &is_varlena);
	fmgr_info(function, &form->output);
	return form;
}

/* Puts `styles` in force, and returns those that were. */
static Styles
swap_styles(const Styles *styles)
{
	Styles previous = {DateStyle,        DateOrder,          IntervalStyle,
	                   session_timezone, extra_float_digits, bytea_output,
	                   xmloption,        Array_nulls,        quote_all_identifiers};

	DateStyle = styles->date_style;
	DateOrder = styles->date_order;
	IntervalStyle = styles->interval_style;
	session_timezone = styles->time_zone;
	extra_float_digits = styles->float_digits;
	bytea_output = styles->bytea_output;
	xmloption = styles->xml_option;
	Array_nulls = styles->array_nulls;
	quote_all_identifiers = styles->quote_all;
	return previous;
}

typedef Datum (*Conversion)(TextForm *form, Datum argument);

static Datum
call_input(TextForm *form, Datum text)
{
	return InputFunctionCall(&form->input, DatumGetCString(text), form->io_param, form->typmod);
}

static Datum
call_output(TextForm *form, Datum datum)
{
	return FunctionCall1(&form->output, datum);
}

static Datum
call_with_styles(TextForm *form, Conversion conversion, Datum argument)
{
	Styles session = swap_styles(&form->styles);
	volatile Datum result = 0;

	PG_TRY();
	{
		result = conversion(form, argument);
	}
	PG_FINALLY();
	{
		swap_styles(&session);
	}
	PG_END_TRY();
	return result;
}

static Datum
call_isolated(TextForm *form, Conversion conversion, Datum argument)
{
	int level;
	Datum result;

	if (form->isolation == ISOLATE_NOTHING)
		return conversion(form, argument);
	if (form->isolation == ISOLATE_STYLES)
		return call_with_styles(form, conversion, argument);

	level = NewGUCNestLevel();
	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
	                  GUC_ACTION_SAVE, true, 0, false);
	set_config_option("lc_monetary", "C", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
	                  false);
	result = call_with_styles(form, conversion, argument);
	AtEOXact_GUC(true, level);
	return result;
}

Datum
text_form_parse(TextForm *form, cl_bytes utf8)
{
	cl_bytes text = text_from_utf8(form->column, utf8);
	char *terminated = palloc(text.size + 1);
	ErrorContextCallback context;
	Datum result;

	if (text.size > 0)
		memcpy(terminated, text.data, text.size);
	terminated[text.size] = '\0';
	push_column_context(&context, form->column);
	result = call_isolated(form, call_input, CStringGetDatum(terminated));
	error_context_stack = context.previous;
	return result;
}

cl_bytes
text_form_print(TextForm *form, Datum datum)
{
	const char *text = DatumGetCString(call_isolated(form, call_output, datum));

	return text_to_utf8(form->column, (cl_bytes){strlen(text), text});
}
