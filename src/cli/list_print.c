#include "cli/list_print.h"

#include "base/escape.h"
#include "base/json.h"
#include "base/units.h"
#include "base/word.h"

static void put_text(struct buf *out, const char *text)
{
	escape_terminal(out, text, strlen(text));
}

static const struct operand *operand_of(const struct wanted_argument *argument)
{
	return argument->reading.at.operand;
}

static const char *unavailable(const struct operand *operand)
{
	return operand->fetch.kind == FETCH_UNAVAILABLE ? operand->fetch.reason : NULL;
}

static void put_length_name(struct buf *out, const struct wanted_site *wanted, uint8_t position)
{
	for (uint8_t i = 0; i < wanted->argument_count; i++)
		if (wanted->arguments[i].position == position) {
			put_text(out, wanted->arguments[i].name);
			return;
		}
	buf_printf(out, "arg%d", position);
}

static void put_counter(struct buf *out, const struct spec_argument *counter)
{
	put_text(out, counter->name ? counter->name : counter->expression->text);
	if (!counter->name && counter->has_type)
		buf_printf(out, ":%s", value_type_name(counter->type));
}

/* As in a spec: "name:type", "name:type[length]" or "name=expression:type". */
static void put_argument(struct buf *out, const struct wanted_site *wanted,
			 const struct wanted_argument *argument)
{
	const struct spec_argument *item = argument->item;
	const bool is_array = value_type_is_array(argument->type);

	put_text(out, argument->name);
	if (item && item->expression) {
		buf_putc(out, '=');
		put_text(out, item->expression->text);
	}
	buf_putc(out, ':');
	buf_puts(out, value_type_name(value_type_element(argument->type)));
	if (!argument->reading.counter && !is_array && !(item && item->count))
		return;
	buf_putc(out, '[');
	if (argument->length_position >= 0)
		put_length_name(out, wanted, (uint8_t)argument->length_position);
	else if (item && item->counter)
		put_counter(out, item->counter);
	else
		buf_unsigned(out, argument->reading.count);
	buf_putc(out, ']');
}

static void put_probe(struct buf *out, const struct wanted_site *wanted)
{
	uint8_t position = 0;

	buf_puts(out, "  ");
	put_text(out, wanted->probe);
	buf_putc(out, '(');
	for (uint8_t i = 0; i < wanted->argument_count; i++, position++) {
		const uint8_t next =
			MIN(wanted->arguments[i].position, wanted->site->operand_count);

		for (; position < next; position++)
			buf_puts(out, "_, ");
		put_argument(out, wanted, &wanted->arguments[i]);
		if (i + 1 < wanted->argument_count)
			buf_puts(out, ", ");
	}
	buf_putc(out, ')');
}

static void put_place(struct buf *out, const struct site *site)
{
	buf_puts(out, "    site ");
	buf_hex(out, site->note_address);
	if (site->function) {
		buf_puts(out, " in ");
		put_text(out, site->function);
	}
	if (site->file) {
		buf_puts(out, " at ");
		put_text(out, site->file);
		buf_putc(out, ':');
		buf_unsigned(out, site->line);
	}
	if (site->offset) {
		buf_puts(out, ", offset ");
		buf_hex(out, site->offset);
	}
	if (site->note_semaphore) {
		buf_puts(out, ", semaphore ");
		buf_hex(out, site->note_semaphore);
	}
	buf_putc(out, '\n');
}

static void put_members(struct buf *out, const struct wanted_argument *argument)
{
	for (const struct offered_member *member = argument->members; member && member->name;
	     member++) {
		buf_puts(out, "        ");
		put_text(out, argument->name);
		buf_puts(out, argument->is_pointer ? "->" : ".");
		put_text(out, member->name);
		buf_puts(out, "  ");
		put_text(out, member->type);
		buf_putc(out, '\n');
	}
}

static void put_site(struct buf *out, const struct wanted_site *wanted)
{
	put_place(out, wanted->site);
	if (wanted->site->unsafe) {
		buf_puts(out, "      cannot be armed: ");
		put_text(out, wanted->site->unsafe);
		buf_putc(out, '\n');
	}
	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		const struct wanted_argument *argument = &wanted->arguments[i];
		const struct operand *operand = operand_of(argument);

		buf_puts(out, "      ");
		put_text(out, argument->name);
		buf_puts(out, " = ");
		put_text(out, argument->position == NO_POSITION ? argument->item->expression->text
								: operand->text);
		if (unavailable(operand)) {
			buf_puts(out, "  unavailable: ");
			put_text(out, unavailable(operand));
		}
		buf_putc(out, '\n');
		put_members(out, argument);
	}
}

static void put_remarks(struct buf *out, const struct wanted_site *const *sites, size_t count)
{
	size_t unsafe = 0;

	if (count > 1)
		buf_printf(out, "  %zu sites", count);
	for (size_t i = 0; i < count; i++)
		unsafe += !!sites[i]->site->unsafe;
	if (unsafe)
		buf_printf(out, "  [%zu site%s cannot be armed]", unsafe, plural(unsafe));
	for (uint8_t argument = 0; argument < sites[0]->argument_count; argument++) {
		size_t missing = 0;

		for (size_t i = 0; i < count; i++)
			missing += !!unavailable(operand_of(&sites[i]->arguments[argument]));
		if (!missing)
			continue;
		buf_puts(out, "  [");
		put_text(out, sites[0]->arguments[argument].name);
		buf_puts(out, " is unavailable");
		if (missing < count)
			buf_printf(out, " at %zu site%s", missing, plural(missing));
		buf_putc(out, ']');
	}
}

static int compare_shapes(const struct wanted_site *one, const struct wanted_site *other)
{
	int order = strcmp(one->probe, other->probe);

	if (!order)
		order = one->argument_count - other->argument_count;
	for (uint8_t i = 0; !order && i < one->argument_count; i++) {
		const struct wanted_argument *left = &one->arguments[i],
					     *right = &other->arguments[i];

		order = left->type == right->type ? strcmp(left->name, right->name)
						  : (int)left->type - (int)right->type;
	}
	return order;
}

static int compare_sites(const void *left, const void *right)
{
	const struct wanted_site *const *one = left, *const *other = right;
	int order = compare_shapes(*one, *other);

	return order ? order : (*one > *other) - (*one < *other);
}

static void put_heading(struct buf *out, const struct wanted_site *const *sites, size_t count,
			enum list_form form)
{
	const struct binary *binary = sites[0]->binary;
	size_t probes = 1;

	for (size_t i = 1; i < count; i++)
		probes += strcmp(sites[i - 1]->probe, sites[i]->probe) != 0;
	put_text(out, binary->path);
	buf_printf(out, ": %zu probe%s at %zu site%s", probes, plural(probes), count,
		   plural(count));
	if (form == LIST_SITES)
		buf_printf(out, " (%s, build id %s)", binary->arch_name,
			   binary->build_id ? binary->build_id : "none");
	buf_putc(out, '\n');
}

/* A probe has a line for each list of arguments that its sites have. */
static struct sdt_error *put_for_people(enum list_form form, const struct wanted_site *sites,
					size_t count, struct buf *out)
{
	AUTO_FREE const struct wanted_site **sorted = calloc(count, sizeof(*sorted));

	TRY_ALLOC(sorted);
	for (size_t i = 0; i < count; i++)
		sorted[i] = &sites[i];
	qsort(sorted, count, sizeof(*sorted), compare_sites);
	put_heading(out, sorted, count, form);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_shapes(sorted[first], sorted[end]) == 0)
			end++;
		put_probe(out, sorted[first]);
		if (form == LIST_PROBES)
			put_remarks(out, sorted + first, end - first);
		buf_putc(out, '\n');
		if (form == LIST_PROBES)
			continue;
		if (sorted[first]->silence_hint)
			buf_printf(out, "    note: %s\n", sorted[first]->silence_hint);
		for (size_t i = first; i < end; i++)
			put_site(out, sorted[i]);
	}
	return NULL;
}

/* With as many digits as readelf prints. */
static void put_address(struct buf *out, const char *key, const struct binary *binary,
			uint64_t address)
{
	buf_puts(out, key);
	buf_puts(out, "\"0x");
	for (int shift = binary->pointer_size * 8 - 4; shift >= 0; shift -= 4)
		buf_putc(out, HEX_DIGITS[address >> shift & 0xf]);
	buf_putc(out, '"');
}

static void put_offset(struct buf *out, const char *key, uint64_t offset)
{
	buf_puts(out, key);
	if (!offset) {
		buf_puts(out, "null");
		return;
	}
	buf_putc(out, '"');
	buf_hex(out, offset);
	buf_putc(out, '"');
}

static void put_json_argument(struct buf *out, const struct wanted_site *wanted,
			      const struct wanted_argument *argument)
{
	const struct operand *operand = operand_of(argument);

	json_text(out, "{\"name\":", argument->name);
	json_text(out, ",\"type\":", value_type_name(argument->type));
	if (argument->position == NO_POSITION) {
		json_text(out, ",\"expression\":", argument->item->expression->text);
	} else {
		json_unsigned(out, ",\"position\":", argument->position);
		json_unsigned(out, ",\"size\":", wanted->site->operands[argument->position].size);
		json_text(out, ",\"operand\":", operand->text);
	}
	if (argument->length_position >= 0)
		json_signed(out, ",\"length_position\":", argument->length_position);
	if (unavailable(operand))
		json_text(out, ",\"unavailable\":", unavailable(operand));
	buf_putc(out, '}');
}

static void put_json(struct buf *out, const struct wanted_site *wanted)
{
	const struct binary *binary = wanted->binary;
	const struct site *site = wanted->site;

	json_text(out, "{\"binary\":", binary->path);
	json_text(out, ",\"build_id\":", binary->build_id);
	json_text(out, ",\"arch\":", binary->arch_name);
	json_text(out, ",\"provider\":", site->provider);
	json_text(out, ",\"name\":", site->name);
	put_address(out, ",\"address\":", binary, site->note_address);
	put_offset(out, ",\"offset\":", site->offset);
	put_address(out, ",\"semaphore\":", binary, site->note_semaphore);
	put_offset(out, ",\"semaphore_offset\":", site->semaphore_offset);
	json_text(out, ",\"function\":", site->function);
	json_text(out, ",\"file\":", site->file);
	buf_puts(out, site->file ? ",\"line\":" : ",\"line\":null");
	if (site->file)
		buf_unsigned(out, site->line);
	if (site->unsafe)
		json_text(out, ",\"unsafe\":", site->unsafe);
	buf_puts(out, ",\"args\":[");
	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		if (i)
			buf_putc(out, ',');
		put_json_argument(out, wanted, &wanted->arguments[i]);
	}
	buf_puts(out, "]}\n");
}

struct sdt_error *list_print(enum list_form form, const struct wanted_site *sites, size_t count,
			     struct buf *out)
{
	if (form != LIST_JSON)
		return put_for_people(form, sites, count, out);
	for (size_t i = 0; i < count; i++)
		put_json(out, &sites[i]);
	return NULL;
}
