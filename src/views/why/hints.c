/* What to record or to ask next, for the time that a trace leaves unexplained. */
#include "base/escape.h"
#include "views/why/why.h"

struct unexplained {
	double total_ns;
	double own_ns;	     /* in no inner call, and not known to be a wait */
	double recursive_ns; /* in inner calls of the outermost call's own pair */
};

static struct unexplained sum_rows(const struct why_rows *rows)
{
	struct unexplained sum = { 0 };

	vec_each(row, rows) {
		sum.total_ns += (double)(*row)->total_ns;
		vec_each(share, &(*row)->parts.shares) {
			if (!share->pair && share->state == SHARE_ON_CPU)
				sum.own_ns += (double)share->ns;
			if (share->pair == (*row)->pair)
				sum.recursive_ns += (double)share->ns;
		}
	}
	return sum;
}

static void suggest_key(struct buf *out, const struct call *call)
{
	const struct trace_site *site = call->begin->hit.site;

	for (uint8_t i = 0; !call->pair->key->count && i < site->argument_count; i++) {
		if (site->arguments[i].type != TYPE_STR)
			continue;
		buf_puts(out, "To tell the calls apart, add --by ");
		escape_terminal(out, site->arguments[i].name, strlen(site->arguments[i].name));
		buf_puts(out, " --normalize.\n");
		return;
	}
}

void why_hints(struct buf *out, const struct why *why)
{
	const struct call *slowest =
		why->table.slowest.count ? why->table.slowest.items->call : NULL;
	struct unexplained sum = sum_rows(&why->table.rows);
	bool has_waits = why->coverage.header->has_waits;

	if (!why->table.rows.count)
		return;
	if (slowest)
		suggest_key(out, slowest);
	if (sum.recursive_ns > sum.total_ns / 2)
		buf_puts(out, "Most of the time is in calls of the same kind: 'sdt report --tree' "
			      "shows which.\n");
	if (!has_waits)
		buf_puts(out, "To tell waiting from work, and to see who woke whom, record with "
			      "--off-cpu.\n");
	if (sum.own_ns <= sum.total_ns / 2)
		return;
	buf_printf(out, "%.0f%% of the time is %sin no inner call. Record more probes to split it",
		   100 * sum.own_ns / sum.total_ns, has_waits ? "on the CPU and " : "");
	if (slowest && slowest->begin->hit.site->binary) {
		const char *binary = slowest->begin->hit.site->binary;

		buf_puts(out, ": see 'sdt list ");
		escape_terminal(out, binary, strlen(binary));
		buf_putc(out, '\'');
	}
	buf_puts(out, ".\n");
}
