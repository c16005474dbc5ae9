/* The call tree as an indented table, and as JSON Lines. */
#include "base/json.h"
#include "base/units.h"
#include "views/print/render.h"
#include "views/report/tree.h"

/* Deeper lines show their depth as a number, so that a line's length is bounded. */
#define INDENTS_MAX 40

struct line {
	const struct tree_node *node; /* or NULL for the children that are left out */
	size_t depth;
	uint64_t parent; /* the number of its line, from 1; or 0 */
	struct {
		uint64_t nodes, total_ns;
	} left_out;
};

struct walk {
	const struct report_style *style;
	VEC(struct line) stack;
	uint64_t number; /* of the last node's line */
};

static void walk_release(struct walk *walk)
{
	vec_free(&walk->stack);
}

/* Smallest first. Ties go by their keys, so that the order of the calls does not matter. */
static int compare_lines(const void *left, const void *right, void *order)
{
	const struct tree_node *a = ((const struct line *)left)->node;
	const struct tree_node *b = ((const struct line *)right)->node;

	if (*(const enum group_order *)order == ORDER_COUNT && a->count != b->count)
		return a->count < b->count ? -1 : 1;
	if (a->total_ns != b->total_ns)
		return a->total_ns < b->total_ns ? -1 : 1;
	if (a->name->key_size != b->name->key_size)
		return a->name->key_size > b->name->key_size ? -1 : 1;
	return memcmp(b->name->key, a->name->key, a->name->key_size);
}

static struct sdt_error *push_children(struct walk *walk, const struct tree_node *node,
				       size_t depth)
{
	size_t first = walk->stack.count, shown = MIN(node->child_count, walk->style->top);
	struct line rest = { .depth = depth, .left_out.nodes = node->child_count - shown }, *lines;
	enum group_order order = walk->style->order;

	if (!node->first_child)
		return NULL;
	for (const struct tree_node *child = node->first_child; child; child = child->next)
		TRY(vec_push(
			&walk->stack,
			(struct line){ .node = child, .depth = depth, .parent = walk->number }));
	lines = walk->stack.items + first;
	qsort_r(lines, node->child_count, sizeof(*lines), compare_lines, &order);
	if (!rest.left_out.nodes)
		return NULL;
	for (size_t i = 0; i < rest.left_out.nodes; i++)
		rest.left_out.total_ns += lines[i].node->total_ns;
	lines[0] = rest;
	memmove(lines + 1, lines + rest.left_out.nodes, shown * sizeof(*lines));
	walk->stack.count = first + 1 + shown;
	return NULL;
}

/* The stack must not be empty. */
static struct sdt_error *next_line(struct walk *walk, struct line *line)
{
	*line = walk->stack.items[--walk->stack.count];
	if (!line->node)
		return NULL;
	walk->number++;
	return push_children(walk, line->node, line->depth + 1);
}

static bool has_key(const struct key *key, const char *bytes)
{
	struct key_part part = { .absent = true };

	for (uint8_t i = 0; i < key->count && part.absent; i++)
		bytes = key_decode(bytes, &part);
	return !part.absent;
}

/* A key stands alone if all calls are of one pair. */
static void put_name(struct buf *out, const struct tree *tree, const struct tree_node *node)
{
	const struct pair *pair = node->name->details;
	const struct key *key = tree_key(tree, pair);
	bool is_keyed = has_key(key, node->name->key);

	if (!is_keyed || tree->has_several_pairs) {
		escape_terminal(out, pair->name, strlen(pair->name));
		buf_puts(out, is_keyed ? " " : "");
	}
	if (is_keyed)
		key_text(out, key, node->name->key);
	if (node->failed)
		buf_printf(out, " (%s failed)", format_count(node->failed).text);
}

static void put_row(struct text_table *table, const struct tree *tree, const struct line *line)
{
	const struct tree_node *node = line->node;
	struct buf *last = text_table_last_cell(table);

	text_table_cell(table, node ? format_count(node->count).text : "");
	text_table_cell(table,
			format_duration(node ? node->total_ns : line->left_out.total_ns).text);
	text_table_cell(table, node ? format_duration(node->self_ns).text : "");
	buf_fill(last, ' ', 2 * MIN(line->depth, INDENTS_MAX));
	if (line->depth > INDENTS_MAX)
		buf_printf(last, "[%zu] ", line->depth);
	if (node)
		put_name(last, tree, node);
	else
		buf_printf(last, "and %s more; --top 0 shows all",
			   format_count(line->left_out.nodes).text);
	text_table_end_row(table);
}

struct sdt_error *tree_text(struct tree *tree, const struct report_style *style,
			    struct output_buffer *output)
{
	AUTO(walk) walk = { .style = style };
	AUTO(text_table) table = { 0 };

	coverage_text(&output->buf, &tree->coverage);
	buf_putc(&output->buf, '\n');
	text_table_cells(&table, (const char *[]){ "count", "total", "self", NULL });
	buf_puts(text_table_last_cell(&table), "call");
	text_table_end_row(&table);
	TRY(push_children(&walk, tree->root, 0));
	for (struct line line; walk.stack.count;) {
		TRY(next_line(&walk, &line));
		put_row(&table, tree, &line);
	}
	if (tree->root->child_count)
		TRY(report_table(&table, true, style, output));
	else
		buf_puts(&output->buf, NO_CALLS_TEXT "\n");
	report_untimed(&output->buf, &tree->untimed);
	return output_buffer_flush(output);
}

static void put_object(struct buf *out, const struct tree *tree, const struct line *line,
		       uint64_t id)
{
	const struct tree_node *node = line->node;
	const struct pair *pair = node->name->details;
	const struct key *key = tree_key(tree, pair);

	json_unsigned(out, "{\"type\":\"tree\",\"id\":", id);
	if (line->parent)
		json_unsigned(out, ",\"parent\":", line->parent);
	else
		buf_puts(out, ",\"parent\":null");
	json_unsigned(out, ",\"depth\":", line->depth);
	json_text(out, ",\"pair\":", pair->name);
	buf_putc(out, ',');
	if (has_key(key, node->name->key))
		key_json(out, key, node->name->key);
	else
		json_text(out, "\"key\":", pair->name);
	json_unsigned(out, ",\"count\":", node->count);
	json_unsigned(out, ",\"failed\":", node->failed);
	json_unsigned(out, ",\"total_ns\":", node->total_ns);
	json_unsigned(out, ",\"self_ns\":", node->self_ns);
	buf_puts(out, "}\n");
}

struct sdt_error *tree_json(struct tree *tree, const struct report_style *style,
			    struct output_buffer *output)
{
	AUTO(walk) walk = { .style = style };

	TRY(push_children(&walk, tree->root, 0));
	for (struct line line; walk.stack.count;) {
		TRY(next_line(&walk, &line));
		if (line.node)
			put_object(&output->buf, tree, &line, walk.number);
		TRY(output_buffer_flush_if_full(output));
	}
	return output_buffer_flush(output);
}
