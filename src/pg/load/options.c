/* The `options` argument of carbonlake.load(). */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgrprotos.h"

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/load/load.h"

#define MAX_SKIPPED_LINES 1000000

typedef struct Option
{
	const char *name;
	JsonbValue value;
} Option;

static void report_invalid(const Option *option, const char *wanted) pg_attribute_noreturn();

static void
report_invalid(const Option *option, const char *wanted)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("option \"%s\" must be %s", option->name, wanted));
}

static char *
string_of(const JsonbValue *value)
{
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static const char *
text_option(const Option *option)
{
	if (option->value.type != jbvString)
		report_invalid(option, "a string");
	return string_of(&option->value);
}

static bool
bool_option(const Option *option)
{
	bool result;

	if (option->value.type == jbvBool)
		return option->value.val.boolean;
	if (option->value.type != jbvString || !parse_bool(string_of(&option->value), &result))
		report_invalid(option, "true or false");
	return result;
}

static int64
count_option(const Option *option, int64 max)
{
	const char *digits = "";

	if (option->value.type == jbvString)
		digits = string_of(&option->value);
	else if (option->value.type == jbvNumeric)
		digits = DatumGetCString(
		    DirectFunctionCall1(numeric_out, NumericGetDatum(option->value.val.numeric)));
	if (digits[0] == '\0' || digits[strspn(digits, "0123456789")] != '\0' ||
	    strtod(digits, NULL) > (double) max)
		report_invalid(option, psprintf("a whole number from 0 to " INT64_FORMAT, max));
	return pg_strtoint64(digits);
}

/* Zero for an empty string. */
static char
character_option(const Option *option, bool may_be_empty)
{
	const char *text = text_option(option);

	if (strcmp(text, "\\t") == 0)
		return '\t';
	if (strlen(text) > 1 || IS_HIGHBIT_SET(text[0]) || text[0] == '\n' || text[0] == '\r' ||
	    (text[0] == '\0' && !may_be_empty))
		report_invalid(option, "one ASCII character that does not end a line");
	return text[0];
}

/* A string stands for a list of one. A JSON null gives NULL. */
static List *
list_option(const Option *option, bool allows_null)
{
	const char *wanted = allows_null ? "an array of strings and nulls" : "one or more strings";
	JsonbContainer *array = option->value.val.binary.data;
	List *texts = NIL;

	if (option->value.type == jbvString && !allows_null)
		return list_make1(string_of(&option->value));
	if (option->value.type != jbvBinary || !JsonContainerIsArray(array) ||
	    JsonContainerSize(array) == 0)
		report_invalid(option, wanted);
	for (uint32 i = 0; i < JsonContainerSize(array); i++)
	{
		const JsonbValue *element = getIthJsonbValueFromContainer(array, i);

		if (element->type != jbvString && !(allows_null && element->type == jbvNull))
			report_invalid(option, wanted);
		texts = lappend(texts, element->type == jbvString ? string_of(element) : NULL);
	}
	return texts;
}

static void
set_null_texts(cl_csv_options *csv, const List *texts)
{
	const char **copies = palloc(list_length(texts) * sizeof(char *));

	for (int i = 0; i < list_length(texts); i++)
		copies[i] = lake_to_utf8(list_nth(texts, i));
	csv->num_null_texts = list_length(texts);
	csv->null_texts = copies;
}

static cl_load_format
format_option(const Option *option)
{
	if (pg_strcasecmp(text_option(option), "csv") == 0)
		return CL_LOAD_CSV;
	if (pg_strcasecmp(text_option(option), "parquet") != 0)
		report_invalid(option, "\"csv\" or \"parquet\"");
	return CL_LOAD_PARQUET;
}

static bool
is(const Option *option, const char *name)
{
	return strcmp(option->name, name) == 0;
}

static bool
set_csv_option(LoadOptions *options, const Option *option)
{
	cl_csv_options *csv = &options->csv;

	if (is(option, "delimiter"))
		csv->delimiter = character_option(option, false);
	else if (is(option, "quote"))
		csv->quote = character_option(option, true);
	else if (is(option, "escape"))
		csv->escape = character_option(option, false);
	else if (is(option, "encoding"))
		csv->encoding = lake_to_utf8(text_option(option));
	else if (is(option, "header"))
		csv->header = bool_option(option) ? CL_YES : CL_NO;
	else if (is(option, "columns"))
		options->field_names = list_option(option, true);
	else if (is(option, "skip_lines"))
		csv->skip_lines = (uint32) count_option(option, MAX_SKIPPED_LINES);
	else if (is(option, "trim"))
		csv->trim = bool_option(option) ? CL_YES : CL_NO;
	else if (is(option, "null"))
		set_null_texts(csv, list_option(option, false));
	else if (is(option, "quoted_nulls"))
		csv->quoted_nulls = bool_option(option);
	else if (is(option, "keep_empty_rows"))
		csv->keep_empty_rows = bool_option(option);
	else if (is(option, "date_format"))
		csv->date_format = lake_to_utf8(text_option(option));
	else if (is(option, "decimal_comma"))
		csv->decimal_comma = bool_option(option);
	else if (is(option, "thousands"))
		csv->thousands = lake_to_utf8(text_option(option));
	else
		return false;
	return true;
}

static void
set_option(LoadOptions *options, const Option *option)
{
	if (is(option, "format"))
		options->format = format_option(option);
	else if (is(option, "server"))
		options->server = text_option(option);
	else if (is(option, "max_errors"))
		options->max_errors = count_option(option, PG_INT32_MAX);
	else if (is(option, "ignore_extra_columns"))
		options->csv.ignore_extra_columns = bool_option(option);
	else if (set_csv_option(options, option))
		options->csv_option = option->name;
	else
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("unrecognized load option \"%s\"", option->name),
		        errhint("The options are format, server, max_errors, ignore_extra_columns, "
		                "delimiter, quote, escape, encoding, header, columns, skip_lines, trim, "
		                "null, quoted_nulls, keep_empty_rows, date_format, decimal_comma and "
		                "thousands."));
}

static void
check_agreement(const cl_csv_options *csv)
{
	if (csv->delimiter != '\0' && (csv->delimiter == csv->quote || csv->delimiter == csv->escape))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"delimiter\" must differ from the quote and the escape"));
	if (csv->quote == ' ')
		report_invalid(&(Option){"quote"}, "another character than a space");
	if (csv->thousands != NULL &&
	    (strpbrk(csv->thousands, csv->decimal_comma ? ",0123456789" : ".0123456789") != NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("option \"thousands\" must not be a digit or the decimal separator"),
		        errhint("For numbers such as 1.234,5 set option \"decimal_comma\" too."));
}

LoadOptions
load_parse_options(Jsonb *given)
{
	LoadOptions options = {.format = CL_LOAD_ANY, .csv = {.quote = '"'}};
	JsonbIterator *iterator = given != NULL ? JsonbIteratorInit(&given->root) : NULL;
	JsonbIteratorToken token;
	Option option = {0};

	if (given != NULL && !JB_ROOT_IS_OBJECT(given))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("argument \"options\" must be a JSON object"));
	set_null_texts(&options.csv, list_make1(""));
	while ((token = JsonbIteratorNext(&iterator, &option.value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			option.name = string_of(&option.value);
		else if (token == WJB_VALUE && option.value.type != jbvNull)
			set_option(&options, &option);
	}
	if (options.csv.escape == '\0')
		options.csv.escape = options.csv.quote;
	check_agreement(&options.csv);
	return options;
}
