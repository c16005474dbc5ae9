#include "export/html/data.h"
#include "views/print/call_text.h"
#include "views/print/parts.h"
#include "views/print/render.h"
#include "views/print/rows.h"
#include "views/why.h"

/* The page says how many more rows a table has. */
#define ROWS_MAX 1000
#define BLOCKERS_SHOWN 20
#define HOT_SHOWN 3
/*
 * A flame graph shows the frames that weigh at least this part of the whole. If those are too many,
 * it shows fewer.
 */
#define FLAME_RESOLUTION 100000
#define FLAME_FRAMES_MAX 100000

static const char *const list_names[] = {
	[LIST_SLOWEST] = "slowest",
	[LIST_RUNNING] = "longestRunning",
	[LIST_NO_END] = "longestWithoutEnd",
};

void page_put_text(struct page_data *data, const char *before)
{
	json_text(&data->json.buf, before, buf_text(&data->text));
	data->json.buf.failed |= data->text.failed;
	data->text.size = 0;
}

/* Where the time went and what was hot: in words, and for a bar. */
static struct sdt_error *put_parts(struct page_data *data, const struct breakdown *parts)
{
	bool has_waits = data->export->sums->coverage.header->has_waits;
	struct buf *out = &data->json.buf;
	AUTO(causes) causes = { 0 };

	hot_text(&data->text, parts, HOT_SHOWN);
	page_put_text(data, ",\"hot\":");
	parts_text(&data->text, &parts->shares, has_waits, 0);
	page_put_text(data, ",\"summary\":");
	TRY(causes_find(&parts->shares, has_waits, &causes));
	buf_puts(out, ",\"causes\":[");
	vec_each(cause, &causes) {
		if (cause->pair)
			buf_puts(&data->text, cause->pair->name);
		else
			export_state_name(&data->text, cause->greatest->state,
					  cause->greatest->syscall);
		json_open_item(out);
		page_put_text(data, "\"name\":");
		json_unsigned(out, ",\"total\":", cause->ns);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	return NULL;
}

/* By these members the page finds the call on its timeline. */
static void put_place(struct page_data *data, const struct call *call)
{
	uint64_t start_ns = data->export->sums->coverage.header->start_ns;
	struct buf *out = &data->json.buf;

	json_text(out, "\"kind\":", call->pair->name);
	json_signed(out, ",\"start\":", (int64_t)(call->begin->time_ns - start_ns));
	json_unsigned(out, ",\"duration\":", call->duration_ns);
	json_signed(out, ",\"tid\":", call->begin->thread.tid);
}

static struct sdt_error *put_calls(struct page_data *data, const char *member,
				   const struct slow_calls *calls)
{
	struct buf *out = &data->json.buf;

	buf_printf(out, ",\"%s\":[", member);
	vec_each(slow, calls) {
		const struct call *call = export_masked_call(data->export, slow->call);

		json_open_item(out);
		put_place(data, call);
		call_words(&data->text, call);
		page_put_text(data, ",\"text\":");
		json_text(out, ",\"badge\":",
			  call->outcome == CALL_FAILED	 ? "failed"
			  : call->outcome == CALL_NO_END ? "no end"
			  : call->began_before		 ? "began before"
			  : call->guessed		 ? "guessed"
							 : "");
		TRY(put_parts(data, &call->parts));
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	return NULL;
}

static void put_name(struct page_data *data, const struct name *name)
{
	const struct value error = { .bytes = name->bytes, .size = name->size };

	if (name->kind == NAME_KEY)
		export_key_text(data->export, &data->text, name->key, name->bytes);
	else if (name->kind == NAME_ERROR)
		export_text(data->export, &data->text, &error);
	else
		name_text(&data->text, name);
	page_put_text(data, "\"key\":");
}

/* The greatest nodes of a list as a table. A row has what its node has: hits, calls or both. */
static struct sdt_error *put_rows(struct page_data *data, const char *member, struct nodes *nodes,
				  bool explains)
{
	struct buf *out = &data->json.buf;

	buf_printf(out, ",\"%s\":{\"total\":%zu,\"rows\":[", member, nodes->count);
	TRY(nodes_rank(nodes, ORDER_BUSY, ROWS_MAX));
	vec_each(each, nodes) {
		struct node *node = *each;

		json_open_item(out);
		put_name(data, node->name);
		if (node->name->pair) {
			json_text(out, ",\"kind\":", node->name->pair->name);
			figures_json(out, &node->figures);
		} else {
			json_unsigned(out, ",\"hits\":", node->figures.hits);
		}
		if (node->name->kind == NAME_ERROR)
			TRY(put_calls(data, "slowest", &node->figures.lists[LIST_SLOWEST]));
		if (explains)
			TRY(put_parts(data, &node->figures.parts));
		buf_putc(out, '}');
		TRY(output_buffer_flush_if_full(&data->json));
	}
	buf_puts(out, "]}");
	return NULL;
}

static struct sdt_error *put_children(struct page_data *data, const char *member,
				      const struct node *parent, enum name_kind kind)
{
	AUTO(nodes) nodes = { 0 };

	TRY(nodes_add(&nodes, parent, kind));
	return put_rows(data, member, &nodes, kind == NAME_THREAD);
}

static struct sdt_error *put_pair(struct page_data *data, struct node *node)
{
	const struct pair *pair = node->name->pair;
	struct buf *out = &data->json.buf;
	AUTO(writer) notes = { 0 };

	json_open_item(out);
	json_text(out, "\"kind\":", pair->name);
	json_text(out, ",\"begin\":", pair->begin);
	json_text(out, ",\"end\":", pair->end);
	json_bool(out, ",\"isPart\":", sum_is_part(data->export->sums->sum, node));
	key_names_text(&data->text, pair->key);
	page_put_text(data, ",\"by\":");
	rows_notes(&notes, node, false);
	json_text(out, ",\"notes\":", buf_text(&notes.output.buf));
	TRY(buf_check(&notes.output.buf));
	figures_json(out, &node->figures);
	TRY(histogram_json(out, &node->figures.times, ""));
	for (enum call_list list = 0; list < ARRAY_SIZE(list_names); list++)
		TRY(put_calls(data, list_names[list], &node->figures.lists[list]));
	TRY(put_children(data, "keys", node, NAME_KEY));
	TRY(put_children(data, "errors", node, NAME_ERROR));
	buf_putc(out, '}');
	return NULL;
}

static void put_blocker(struct page_data *data, const struct blocker *blocker)
{
	const struct waker *head = woken_wait_head(blocker->longest);
	const struct call *linked = head->call		 ? head->call
				    : head->before_count ? head->before[0]
							 : NULL;
	struct buf *out = &data->json.buf;

	json_open_item(out);
	json_unsigned(out, "\"waits\":", blocker->waits);
	json_unsigned(out, ",\"total\":", blocker->ns);
	if (blocker->thread.tid < 0) {
		buf_putc(out, '}');
		return;
	}
	json_unsigned(out, ",\"how\":", head->how);
	page_waker_text(data, blocker->longest, head);
	for (size_t i = !head->call; i < head->before_count; i++) {
		buf_puts(&data->text, " ← ");
		call_words(&data->text, export_masked_call(data->export, head->before[i]));
	}
	page_put_text(data, ",\"text\":");
	page_context_text(data, head->context);
	page_put_text(data, ",\"context\":");
	if (linked) {
		buf_puts(out, ",\"call\":{");
		put_place(data, linked);
		buf_putc(out, '}');
	}
	buf_putc(out, '}');
}

static struct sdt_error *put_why(struct page_data *data, const struct sums *sums)
{
	const struct breakdown *all = &sums->sum->calls->figures.parts;
	struct buf *out = &data->json.buf;
	AUTO(nodes) rows = { 0 };

	json_unsigned(out, ",\"why\":{\"blockerCount\":", all->blockers.count);
	buf_puts(out, ",\"blockers\":[");
	for (size_t i = 0; i < MIN(all->blockers.count, (size_t)BLOCKERS_SHOWN); i++)
		put_blocker(data, &all->blockers.items[i]);
	why_hints(&data->text, sums);
	page_put_text(data, "],\"hints\":");
	node_each(pair, sums->sum->calls)
		TRY(sum_rows(sums->sum, pair, &rows));
	TRY(put_rows(data, "keys", &rows, true));
	for (enum call_list list = 0; list < ARRAY_SIZE(list_names); list++) {
		AUTO(slow_calls) calls = { 0 };

		TRY(sum_longest(sums->sum, list, sums->options->slowest, &calls));
		TRY(put_calls(data, list_names[list], &calls));
	}
	TRY(put_children(data, "threads", sums->sum->threads, NAME_THREAD));
	buf_putc(out, '}');
	return NULL;
}

struct sdt_error *page_tables(struct page_data *data)
{
	const struct sums *sums = data->export->sums;

	buf_puts(&data->json.buf, ",\"pairs\":[");
	node_each(pair, sums->sum->calls)
		if (pair_is_shown(pair))
			TRY(put_pair(data, pair));
	key_names_text(&data->text, sums_hit_key(sums));
	page_put_text(data, "],\"countsBy\":");
	TRY(put_children(data, "counts", sums->sum->hits, NAME_KEY));
	return put_why(data, sums);
}

static bool has_too_many_frames(struct frame_walk walk)
{
	for (size_t count = 0; profile_next(&walk); count++)
		if (count == FLAME_FRAMES_MAX)
			return true;
	return false;
}

struct sdt_error *page_flame(struct page_data *data, const char *member, struct profile *profile,
			     enum export_weight weight)
{
	struct frame_walk walk = profile_walk(profile, weight, 0);
	struct buf *out = &data->json.buf;

	walk.least = walk.total / FLAME_RESOLUTION + 1;
	while (has_too_many_frames(walk))
		walk.least *= 2;
	buf_printf(out, ",\"%s\":", member);
	json_unsigned(out, "{\"least\":", walk.least);
	buf_puts(out, ",\"frames\":[");
	do {
		json_unsigned(out, walk.depth ? "],[" : "[", walk.depth);
		json_text(out, ",", walk.name);
		json_unsigned(out, ",", walk.count);
		json_unsigned(out, ",", walk.own);
		json_unsigned(out, ",", walk.total);
		TRY(output_buffer_flush_if_full(&data->json));
	} while (profile_next(&walk));
	buf_puts(out, "]]}");
	return NULL;
}
