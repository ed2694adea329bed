/*
 * Converts between numeric and scaled integers.
 *
 * PostgreSQL keeps numeric's layout private, but pg_upgrade depends on it, so it cannot change: a
 * header of one or two 16-bit words, then base-10000 digits, most significant first and without
 * zeros at either end. The first digit counts units of 10000 to the power of the weight.
 */
#include "postgres.h"

#include "pg/types/internal.h"

#define BASE 10000
#define BASE_DIGITS 4

#define FORM_MASK 0xC000
#define FORM_LONG_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000

#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_MAX_SCALE 63
#define SHORT_WEIGHT_SIGN 0x40
#define SHORT_WEIGHT_MASK 0x3F

/* A 128-bit number has 39 decimal digits, and aligning them on the point adds up to three. */
#define MAX_GROUPS 11

#define MAX_UINT64_POWER 19

static const uint64 powers[MAX_UINT64_POWER + 1] = {1ULL,
                                                    10ULL,
                                                    100ULL,
                                                    1000ULL,
                                                    10000ULL,
                                                    100000ULL,
                                                    1000000ULL,
                                                    10000000ULL,
                                                    100000000ULL,
                                                    1000000000ULL,
                                                    10000000000ULL,
                                                    100000000000ULL,
                                                    1000000000000ULL,
                                                    10000000000000ULL,
                                                    100000000000000ULL,
                                                    1000000000000000ULL,
                                                    10000000000000000ULL,
                                                    100000000000000000ULL,
                                                    1000000000000000000ULL,
                                                    10000000000000000000ULL};

int128
power_of_ten(int exponent)
{
	if (exponent <= MAX_UINT64_POWER)
		return powers[exponent];
	return (int128) powers[MAX_UINT64_POWER] * powers[exponent - MAX_UINT64_POWER];
}

bool
numeric_typmod_parts(int32 typmod, int *precision, int *scale)
{
	if (typmod < VARHDRSZ)
		return false;
	typmod -= VARHDRSZ;
	*precision = typmod >> 16;

	/* The scale is a signed number of 11 bits. */
	*scale = (typmod & 0x3FF) - (typmod & 0x400);
	return true;
}

int32
numeric_typmod(int precision, int scale)
{
	return (precision << 16 | scale) + VARHDRSZ;
}

/* Writes the digits of `magnitude` times 10^`padding` so that they stop at `end`. */
static inline int16 *
split_into_groups(uint128 magnitude, int padding, int16 *end)
{
	int16 *first = end;
	uint64 rest;

	if (likely(magnitude <= PG_UINT64_MAX / 1000))
		rest = (uint64) magnitude * powers[padding];
	else
	{
		uint64 divisor = powers[BASE_DIGITS - padding];

		*--first = (int16) ((uint64) (magnitude % divisor) * powers[padding]);
		for (magnitude /= divisor; magnitude > PG_UINT64_MAX; magnitude /= BASE)
			*--first = (int16) (magnitude % BASE);
		rest = (uint64) magnitude;
	}
	for (; rest != 0; rest /= BASE)
		*--first = (int16) (rest % BASE);
	return first;
}

Datum
numeric_from_unscaled(int128 unscaled, int scale)
{
	bool negative = unscaled < 0;
	int padding = -scale & (BASE_DIGITS - 1);
	int16 groups[MAX_GROUPS];
	int16 *end = groups + MAX_GROUPS;
	int16 *first =
	    split_into_groups(negative ? -(uint128) unscaled : (uint128) unscaled, padding, end);
	int weight = first == end ? 0 : (int) (end - first) - 1 - (scale + padding) / BASE_DIGITS;
	bool is_short = scale <= SHORT_MAX_SCALE;
	size_t size_bytes;
	struct varlena *result;
	uint16 *word;

	while (end > first && end[-1] == 0)
		end--;
	size_bytes = VARHDRSZ + ((is_short ? 1 : 2) + (end - first)) * sizeof(uint16);
	result = palloc(size_bytes);
	SET_VARSIZE(result, size_bytes);
	word = (uint16 *) VARDATA(result);
	if (is_short)
		*word++ = FORM_SHORT | (negative ? SHORT_NEGATIVE : 0) | scale << SHORT_SCALE_SHIFT |
		          (weight & (SHORT_WEIGHT_SIGN | SHORT_WEIGHT_MASK));
	else
	{
		*word++ = (negative ? FORM_LONG_NEGATIVE : 0) | scale;
		*word++ = (uint16) weight;
	}
	while (first < end)
		*word++ = *first++;
	return PointerGetDatum(result);
}

/* A value with a one-byte varlena header is not aligned. */
static inline uint16
load_word(const char *words, int index)
{
	uint16 word;

	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

bool
numeric_to_unscaled(Datum numeric, int scale, int128 *out)
{
	cl_bytes bytes = varlena_bytes(numeric);
	uint16 header = load_word(bytes.data, 0);
	bool is_short = (header & FORM_MASK) == FORM_SHORT;
	int header_words = is_short ? 1 : 2;
	const char *groups = bytes.data + header_words * sizeof(uint16);
	int count = (int) (bytes.size / sizeof(uint16)) - header_words;
	int weight;
	int exponent;
	uint32 lead;
	uint32 last;
	int128 result = 0;

	if ((header & FORM_MASK) == FORM_SPECIAL)
		return false;
	if (count == 0)
	{
		*out = 0;
		return true;
	}
	weight = is_short ? (header & SHORT_WEIGHT_MASK) - (header & SHORT_WEIGHT_SIGN)
	                  : (int16) load_word(bytes.data, 1);
	lead = load_word(groups, 0);
	if (1 + (lead >= 10) + (lead >= 100) + (lead >= 1000) + weight * BASE_DIGITS + scale >
	    MAX_DECIMAL_DIGITS)
		return false;

	/* The last group, which is not zero, counts units of ten to this power. */
	exponent = (weight - count + 1) * BASE_DIGITS + scale;
	last = load_word(groups, count - 1);
	if (exponent <= -BASE_DIGITS || (exponent < 0 && last % (uint32) powers[-exponent] != 0))
		return false;

	for (int i = 0; i < count - 1; i++)
		result = result * BASE + load_word(groups, i);
	if (exponent < 0)
		result = result * powers[BASE_DIGITS + exponent] + last / (uint32) powers[-exponent];
	else
		result = (result * BASE + last) * power_of_ten(exponent);

	*out = header & (is_short ? SHORT_NEGATIVE : FORM_LONG_NEGATIVE) ? -result : result;
	return true;
}
