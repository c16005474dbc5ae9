#include "record/runtimes.h"

#include <inttypes.h>

#include "base/units.h"
#include "stack/demangle.h"

#define HINTS_MAX 8

void runtimes_release(struct runtimes *runtimes)
{
	pythons_release(&runtimes->pythons);
	arena_release(&runtimes->texts);
}

struct sdt_error *runtimes_take_sites(struct runtimes *runtimes, struct armed_site *const *sites,
				      size_t count)
{
	const struct binary *last = NULL;

	for (size_t i = 0; runtimes->unwinder && runtimes->engine->type->read_python && i < count;
	     i++) {
		struct python python;

		if (!sites[i]->wanted || sites[i]->wanted->binary == last)
			continue;
		last = sites[i]->wanted->binary;
		python = python_of_program(last->fd, last->path);
		if (python.is_found)
			TRY(runtimes->engine->type->read_python(runtimes->engine, &python));
	}
	return NULL;
}

struct sdt_error *runtimes_take_mapping(struct runtimes *runtimes, int32_t pid,
					const struct mapping *mapping)
{
	struct engine *engine = runtimes->engine;
	struct python python;

	if (!runtimes->unwinder)
		return NULL;
	TRY(pythons_look(&runtimes->pythons, pid, mapping,
			 engine->type->read_python ? NULL : "only the BPF engine reads those",
			 runtimes->notifier, &python));
	if (!engine->type->read_python)
		return NULL;
	if (runtimes->pythons.newest.is_found)
		TRY(engine->type->read_python(engine, &runtimes->pythons.newest));
	runtimes->pythons.newest.is_found = false;
	return python.is_found ? engine->type->read_python(engine, &python) : NULL;
}

void runtimes_take_stack(struct runtimes *runtimes, const struct stack_sample *sample,
			 const struct trace_stack *stack)
{
	for (uint32_t i = 0; !sample->python_size && i < stack->count; i++)
		if (python_runs_in(&stack->frames[i])) {
			runtimes->early_stacks++;
			return;
		}
}

void runtimes_report(const struct runtimes *runtimes)
{
	if (runtimes->early_stacks && !runtimes->pythons.has_warned)
		notify(runtimes->notifier, NOTICE_WARNING,
		       "%s stack%s the interpreter's C functions in place of Python's: the process "
		       "had only just started, and sdt had not yet found its interpreter",
		       format_count(runtimes->early_stacks).text,
		       runtimes->early_stacks == 1 ? " has" : "s have");
}

static void give_hint(struct runtimes *runtimes, int32_t pid, const struct mappings *mappings,
		      const struct wanted_site *wanted)
{
	const char *hint = wanted->code_hint, *word = strstr(hint, "PID");
	struct file_id id;
	AUTO_PTR(sdt_error) error = proc_mapped_id(wanted->binary->fd, &id);
	bool is_mapped = false;

	vec_each(mapping, mappings)
		is_mapped |= !error && mapping->file.inode == id.inode;
	if (is_mapped && word && runtimes->hint_count++ < HINTS_MAX)
		notify(runtimes->notifier, NOTICE_INFO,
		       "to name the code that process %" PRId32
		       " has compiled so far, run this now or before recording: %.*s%" PRId32 "%s",
		       pid, (int)(word - hint), hint, pid, word + strlen("PID"));
}

struct sdt_error *runtimes_take_process(struct runtimes *runtimes, int32_t pid,
					struct armed_site *const *sites, size_t site_count)
{
	AUTO(mappings) mappings = { 0 };
	const struct binary *hinted = NULL;

	if (!runtimes->unwinder)
		return NULL;
	error_free(proc_read_mappings(pid, &mappings));
	vec_each(mapping, &mappings)
		if (mapping->executable)
			TRY(runtimes_take_mapping(runtimes, pid, mapping));
	for (size_t i = 0; i < site_count; i++) {
		const struct wanted_site *wanted = sites[i]->wanted;

		if (!wanted || !wanted->code_hint || wanted->binary == hinted)
			continue;
		hinted = wanted->binary;
		give_hint(runtimes, pid, &mappings, wanted);
	}
	return NULL;
}

/* NULL unless the hit has such a value, and that is a text or a number as wanted. */
static const struct value *value_named(const struct trace_hit *hit, const char *name, bool is_text)
{
	for (uint8_t i = 0; i < hit->site->argument_count; i++)
		if (strcmp(hit->site->arguments[i].name, name) == 0 &&
		    hit->values[i].state == VALUE_PRESENT &&
		    value_type_is_buffer(hit->site->arguments[i].type) == is_text)
			return &hit->values[i];
	return NULL;
}

static struct sdt_error *take_code(struct unwinder *unwinder, int32_t pid,
				   const struct trace_hit *hit)
{
	const struct value *start = value_named(hit, "code", false);
	const struct value *size = value_named(hit, "code_size", false);
	const struct value *class = value_named(hit, "class", true);
	const struct value *method = value_named(hit, "method", true);
	AUTO(buf) name = { 0 };

	if (!start || !size || !method)
		return NULL;
	for (uint32_t i = 0; class && i < class->size; i++)
		buf_putc(&name, (char)(class->bytes[i] == '/' ? '.' : class->bytes[i]));
	buf_puts(&name, !class ? "" : class->truncated ? "...." : ".");
	buf_put(&name, method->bytes, method->size);
	buf_puts(&name, method->truncated ? "..." : "");
	TRY(buf_check(&name));
	return unwinder_name_code(unwinder, pid, start->u, size->u, word_of(buf_text(&name)));
}

static void demangle_value(struct value *value, struct arena *texts)
{
	const char *mangled = value->state == VALUE_PRESENT && !value->truncated
				      ? arena_copy(texts, value->bytes, value->size)
				      : NULL;

	if (!mangled)
		return;
	value->bytes = demangle(mangled, true, texts);
	value->size = (uint32_t)strlen(value->bytes);
}

struct sdt_error *runtimes_take_hit(struct runtimes *runtimes, const struct armed_site *site,
				    struct trace_event *event)
{
	const struct wanted_site *wanted = site->wanted;

	arena_release(&runtimes->texts);
	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		runtimes->values[i] = event->hit.values[i];
		if (wanted->arguments[i].type == TYPE_TYPENAME)
			demangle_value(&runtimes->values[i], &runtimes->texts);
	}
	event->hit.values = runtimes->values;
	if (!wanted->code_hint || !runtimes->unwinder)
		return NULL;
	return take_code(runtimes->unwinder, event->thread.pid,
			 &(struct trace_hit){ &site->trace, .values = runtimes->values });
}
