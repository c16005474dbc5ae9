#include "select/spec/partners.h"

#include <string.h>

#include "base/macros.h"

const struct endings *partner_endings(size_t index)
{
	static const struct endings endings[] = {
		{ "start", "done" }, { "entry", "return" }, { "begin", "end" },
		{ "start", "end" },  { "start", "stop" },   { "start", "finish" },
		{ "begin", "done" }, { "entry", "exit" },   { "enter", "entered" },
		{ "enter", "exit" }, { "enter", "leave" },
	};

	return index < ARRAY_SIZE(endings) ? &endings[index] : NULL;
}

size_t probe_stem_before(const char *probe, const char *word)
{
	size_t length = strlen(probe), stem = length - strlen(word);

	if (length <= strlen(word) || strcmp(probe + stem, word) != 0)
		return 0;
	return char_parts_words(probe[stem - 1]) ? stem : 0;
}
