/* The call tree as an indented table, and as JSON Lines. The `mark` of a node is its depth. */
#include "base/json.h"
#include "views/print/render.h"
#include "views/print/rows.h"
#include "views/report.h"

/* Deeper lines show their depth as a number, so that a line's length is bounded. */
#define INDENTS_MAX 40

/* One node stands for the children past the first `shown`. Its `hits` are their number. */
static struct sdt_error *sum_rest(struct tree *tree, struct node *parent, struct nodes *children,
				  size_t shown)
{
	struct node *rest = parent;

	TRY(tree_descend(tree, &rest, &(struct name){ .kind = NAME_REST }));
	for (size_t i = shown; i < children->count; i++)
		TRY(figures_merge(&rest->figures, &children->items[i]->figures, NULL));
	rest->figures.hits = children->count - shown;
	children->items[shown] = rest;
	children->count = shown + 1;
	return NULL;
}

/* Lists each node before its children, and of those only the writer's `top`. */
static struct sdt_error *list_lines(const struct writer *writer, struct sum *sum,
				    struct nodes *lines)
{
	AUTO(nodes) stack = { 0 }, children = { 0 };

	for (struct node *node = sum->paths;;) {
		children.count = 0;
		TRY(nodes_add(&children, node, NAME_KEY));
		TRY(nodes_rank(&children, writer->order, SIZE_MAX));
		if (children.count > writer->top)
			TRY(sum_rest(&sum->tree, node, &children, writer->top));
		while (children.count) {
			children.items[--children.count]->mark = node->name ? node->mark + 1 : 0;
			TRY(vec_push(&stack, children.items[children.count]));
		}
		if (!stack.count)
			return NULL;
		node = stack.items[--stack.count];
		TRY(vec_push(lines, node));
	}
}

static void put_name(struct buf *out, const struct node *node, const struct rows *rows)
{
	const struct name *name = node->name;

	buf_fill(out, ' ', 2 * MIN(node->mark, (uint64_t)INDENTS_MAX));
	if (node->mark > INDENTS_MAX)
		buf_printf(out, "[%zu] ", (size_t)node->mark);
	if (name->kind == NAME_REST) {
		buf_printf(out, "and %s more; --top 0 shows all",
			   format_count(node->figures.hits).text);
		return;
	}
	if (!name_has_key(name) || rows->names_pairs) {
		put_escaped(out, name->pair->name);
		buf_puts(out, name_has_key(name) ? " " : "");
	}
	if (name_has_key(name))
		name_text(out, name);
}

static struct sdt_error *put_text(struct writer *writer, const struct sums *sums,
				  const struct nodes *lines)
{
	struct rows rows = { { COLUMN_COUNT, COLUMN_FAILED, COLUMN_GUESSED, COLUMN_TOTAL,
			       COLUMN_SELF },
			     .heading = "call",
			     .name = put_name };
	size_t pairs = 0;

	/* A key stands alone if all calls are of one pair. */
	node_each(pair, sums->sum->calls)
		pairs += pair->figures.times.count > 0;
	rows.names_pairs = pairs > 1;
	coverage_text(&writer->output.buf, &sums->coverage);
	buf_puts(&writer->output.buf, lines->count ? "\n" : "\n" NO_CALLS_TEXT "\n");
	if (lines->count)
		TRY(rows_table(writer, &rows, lines));
	node_each(pair, sums->sum->calls)
		rows_notes(writer, pair, true);
	return NULL;
}

/* Once a node is printed, its `mark` is its id. */
static struct sdt_error *put_json(struct writer *writer, const struct nodes *lines)
{
	struct buf *out = &writer->output.buf;
	uint64_t id = 0;

	vec_each(line, lines) {
		struct node *node = *line;

		if (node->name->kind == NAME_REST)
			continue;
		json_unsigned(out, "{\"type\":\"tree\",\"id\":", ++id);
		json_id(out, ",\"parent\":", node->parent->name ? (int32_t)node->parent->mark : -1);
		json_unsigned(out, ",\"depth\":", node->mark);
		node->mark = id;
		json_text(out, ",\"pair\":", node->name->pair->name);
		buf_putc(out, ',');
		name_json(out, name_has_key(node->name)
				       ? node->name
				       : &(struct name){ .pair = node->name->pair });
		figures_json(out, &node->figures);
		TRY(writer_end_object(writer));
	}
	return NULL;
}

struct sdt_error *call_tree_print(struct writer *writer, const struct sums *sums)
{
	AUTO(nodes) lines = { 0 };

	TRY(list_lines(writer, sums->sum, &lines));
	TRY(writer->json ? put_json(writer, &lines) : put_text(writer, sums, &lines));
	return output_buffer_flush(&writer->output);
}
