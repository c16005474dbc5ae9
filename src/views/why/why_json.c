/* `sdt why` as JSON Lines: one line for each key of an outermost pair. */
#include "base/json.h"
#include "views/print/render.h"
#include "views/report/call_text.h"
#include "views/why/why.h"

static struct sdt_error *put_row(struct buf *out, struct why_row *row, bool has_waits)
{
	json_text(out, "{\"type\":\"why\",\"pair\":", row->pair->name);
	buf_putc(out, ',');
	pair_key_json(out, row->pair, row->key);
	json_unsigned(out, ",\"count\":", row->count);
	json_unsigned(out, ",\"failed\":", row->failed);
	json_unsigned(out, ",\"total_ns\":", row->total_ns);
	json_unsigned(out, ",\"max_ns\":", row->max_ns);
	TRY(parts_json(out, &row->parts, has_waits));
	if (has_waits)
		blockers_json(out, &row->parts);
	buf_puts(out, ",\"slowest\":[");
	vec_each(slow, &row->slowest) {
		buf_puts(out, slow > row->slowest.items ? ",{" : "{");
		call_json(out, slow->call);
		TRY(parts_json(out, &slow->call->parts, has_waits));
		if (has_waits)
			woken_by_json(out, slow->call->longest_wait);
		buf_putc(out, '}');
	}
	buf_puts(out, "]}\n");
	return NULL;
}

struct sdt_error *why_json(struct why *why, const struct report_style *style,
			   struct output_buffer *output)
{
	for (size_t i = 0; i < MIN(why->table.rows.count, style->top); i++) {
		TRY(put_row(&output->buf, why->table.rows.items[i],
			    why->coverage.header->has_waits));
		TRY(output_buffer_flush_if_full(output));
	}
	return output_buffer_flush(output);
}
