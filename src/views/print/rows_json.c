#include <math.h>

#include "base/json.h"
#include "views/print/printer_value.h"
#include "views/print/rows.h"

void number_json(struct buf *out, const char *name, const char *unit, double number)
{
	buf_puts(out, ",\"");
	buf_puts(out, name);
	buf_puts(out, unit);
	buf_puts(out, "\":");
	if (!isfinite(number))
		buf_puts(out, "null");
	else if (fabs(number) < 0x1p63 && number == (double)(int64_t)number)
		buf_signed(out, (int64_t)number);
	else
		print_value_json(out, TYPE_F64, &(struct value){ .f = number });
}

void spread_json(struct buf *out, struct distribution *numbers, const char *unit)
{
	bool any = numbers->count;

	json_unsigned(out, ",\"count\":", numbers->count);
	number_json(out, "total", unit, numbers->total);
	number_json(out, "min", unit, any ? numbers->least : NAN);
	if (!numbers->is_brief) {
		number_json(out, "p50", unit, any ? distribution_percentile(numbers, 50) : NAN);
		number_json(out, "p90", unit, any ? distribution_percentile(numbers, 90) : NAN);
		number_json(out, "p99", unit, any ? distribution_percentile(numbers, 99) : NAN);
	}
	number_json(out, "max", unit, any ? numbers->most : NAN);
}

struct sdt_error *histogram_json(struct buf *out, struct distribution *numbers, const char *unit)
{
	AUTO(bars) bars = { 0 };

	TRY(distribution_bars(numbers, &bars));
	buf_puts(out, ",\"histogram\":[");
	vec_each(bar, &bars) {
		json_open_item(out);
		json_unsigned(out, "\"count\":", bar->count);
		number_json(out, "from", unit, bar->from);
		number_json(out, "to", unit, bar->to);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	return NULL;
}

void figures_json(struct buf *out, struct figures *figures)
{
	spread_json(out, &figures->times, "_ns");
	json_unsigned(out, ",\"self_ns\":", figures->self_ns);
	json_unsigned(out, ",\"failed\":", figures->failed);
	json_unsigned(out, ",\"guessed\":", figures->guessed);
	if (figures->began_before)
		json_unsigned(out, ",\"began_before\":", figures->began_before);
	if (figures->times.is_brief)
		return;
	json_unsigned(out, ",\"outermost_ns\":", figures->unnested_ns);
	json_unsigned(out, ",\"running\":", figures->running);
	json_unsigned(out, ",\"untimed\":", figures_untimed(figures));
	json_unsigned(out, ",\"unmatched\":", figures_unmatched(figures));
	json_unsigned(out, ",\"unmatched_begins\":", figures->running + figures->no_end);
	json_unsigned(out, ",\"unmatched_ends\":", figures->no_begin);
	json_unsigned(out, ",\"spanning_loss\":", figures->spanning_loss);
}
