/* A comparison of two traces, for a person and as JSON Lines. */
#pragma once

#include "views/diff/diff.h"

/* `names` are those of the traces' files. */
struct sdt_error *diff_text(const struct diff *diff, const char *const names[DIFF_SIDES],
			    const struct report_style *style, struct output_buffer *output);
/* One object for each key. */
struct sdt_error *diff_json(const struct diff *diff, const struct report_style *style,
			    struct output_buffer *output);
