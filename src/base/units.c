#include "base/units.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/word.h"

struct unit {
	const char *names; /* each between spaces */
	uint64_t factor;
};

static const struct unit counts[] = {
	{ "  ", 1 }, { " k ", 1000 }, { " m ", 1000000 }, { " g ", 1000000000 }, { 0 },
};

static const struct unit sizes[] = {
	{ "  b byte bytes ", 1 },   { " k kb kib ", KIB },	{ " m mb mib ", MIB },
	{ " g gb gib ", KIB *MIB }, { " t tb tib ", MIB *MIB }, { 0 },
};

/* Keyboards give the micro sign or the Greek letter. */
static const struct unit durations[] = {
	{ " ns nsec ", 1 },
	{ " us usec \u00b5s \u03bcs ", 1000 },
	{ " ms msec ", NS_PER_MS },
	{ "  s sec secs second seconds ", NS_PER_S },
	{ " m min mins minute minutes ", 60 * NS_PER_S },
	{ " h hr hour hours ", 3600 * NS_PER_S },
	{ " d day days ", 86400 * NS_PER_S },
	{ 0 },
};

enum scaled {
	SCALED_BAD,
	SCALED_ROUNDED,
	SCALED_WHOLE,
};

static uint64_t factor_of(struct word name, const struct unit *unit)
{
	char sought[16];

	if (name.size > sizeof(sought) - 3 || memchr(name.text, ' ', name.size))
		return 0;
	snprintf(sought, sizeof(sought), " %.*s ", WORD_ARGS(name));
	while (unit->names && !strcasestr(unit->names, sought))
		unit++;
	return unit->factor;
}

/* Digits, perhaps a fraction, and a unit, in exact arithmetic. */
static enum scaled parse_scaled(const char *text, const struct unit *units, uint64_t *result)
{
	unsigned __int128 number = 0, divisor = 1;
	size_t digits = 0;
	uint64_t factor;
	bool fraction = false;

	for (text = word_trim(word_of(text)).text;; text++) {
		if (char_is_digit(*text) && ++digits <= 24) {
			number = number * 10 + (unsigned int)(*text - '0');
			divisor *= fraction ? 10 : 1;
		} else if (*text == '.' && !fraction) {
			fraction = true;
		} else if (*text != ',' || units != counts || fraction || !digits ||
			   strspn(text + 1, "0123456789") != 3) {
			break;
		}
	}
	factor = factor_of(word_trim(word_of(text)), units);
	number *= factor;
	*result = (uint64_t)(number / divisor);
	if (!digits || !factor || number / divisor > UINT64_MAX)
		return SCALED_BAD;
	return number % divisor ? SCALED_ROUNDED : SCALED_WHOLE;
}

static ERROR_RESULT not_whole(const char *text, uint64_t least, uint64_t most)
{
	return error_new(ERROR_USAGE, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
			 text, least, most);
}

struct sdt_error *parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count)
{
	if (parse_scaled(text, counts, count) == SCALED_WHOLE && *count >= least && *count <= most)
		return NULL;
	return not_whole(text, least, most);
}

struct sdt_error *parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
	return text[strspn(text, " 0123456789")] ? not_whole(text, least, most)
						 : parse_count(text, least, most, number);
}

struct sdt_error *parse_size(const char *text, uint64_t *bytes)
{
	if (parse_scaled(text, sizes, bytes))
		return NULL;
	return error_hint(error_new(ERROR_USAGE, "'%s' is not a size", text),
			  "give bytes, or a number with a suffix, such as 64K, 16M or 2G");
}

struct sdt_error *parse_duration(const char *text, uint64_t *ns)
{
	if (parse_scaled(text, durations, ns))
		return NULL;
	return error_hint(error_new(ERROR_USAGE, "'%s' is not a length of time", text),
			  "give seconds, or a number with a unit, such as 0.5, 20ms or 5min");
}

struct short_text format_count(uint64_t count)
{
	struct short_text out = { "" };
	char digits[21];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0, at = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			out.text[at++] = ',';
		out.text[at++] = digits[i];
	}
	return out;
}

struct short_text format_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	struct short_text out;
	double size = (double)bytes;
	size_t unit = 0;

	for (; size >= 1024 && unit + 1 < ARRAY_SIZE(names); unit++)
		size /= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f %s", unit ? 1 : 0, size, names[unit]);
	return out;
}

struct short_text format_duration(uint64_t ns)
{
	static const char *const names[] = { "ns", "us", "ms", "s" };
	struct short_text out;
	double time = (double)ns;
	size_t unit = 0;
	int decimals;

	for (; time >= 999.5 && unit + 1 < ARRAY_SIZE(names); unit++)
		time /= 1000;
	decimals = !unit || time >= 99.95 ? 0 : time >= 9.995 ? 1 : 2;
	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, time, names[unit]);
	return out;
}
