#include "record/state.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/syscalls.h"
#include "base/units.h"
#include "probe-cache/dwarf/debug_names.h"
#include "record/peek.h"

static struct sdt_error *add_site(struct state *state, const struct notifier *notifier,
				  const struct rule *rule, const struct wanted_site *armed)
{
	struct state_site site = { .rule = rule };
	struct trace_site trace;
	bool is_usable = true;

	TRY(wanted_state_make(armed, rule->probes.items, notifier, &site.wanted));
	debug_names_close(armed->binary);
	trace = sites_describe(&site.wanted);
	trace.is_state = true;
	TRY(rules_bind_when(sites_rules(state->armed), rule, trace.arguments, trace.argument_count,
			    &site.when, &is_usable));
	if (!is_usable)
		return NULL;
	TRY(sites_show(state->armed, armed->binary, &trace, &site.shown));
	return vec_push(&state->sites, site);
}

/* The line counts once in each binary whose probe is recorded. */
static struct sdt_error *add_line(struct state *state, const struct notifier *notifier,
				  const struct rule *rule)
{
	const struct binary *last = NULL;

	for (size_t i = 0; i < sites_count(state->armed); i++) {
		const struct wanted_site *armed = sites_all(state->armed)[i]->wanted;

		if (!armed || armed->binary == last ||
		    !specs_match(&rule->probes, armed->site->provider, armed->site->name) ||
		    !binary_meets(armed->binary, rule->symbol))
			continue;
		last = armed->binary;
		TRY(add_site(state, notifier, rule, armed));
	}
	return NULL;
}

struct sdt_error *state_plan(struct state *state, struct sites *armed, const struct target *target,
			     const struct notifier *notifier)
{
	const struct signatures *signatures = sites_signatures(armed);
	const struct declarations *layer;

	state->armed = armed;
	state->target = target;
	for (size_t i = 0; !target->launch->pid && (layer = signatures_layer(signatures, i)); i++)
		vec_each(rule, &layer->rules)
			if ((*rule)->kind == RULE_STATE)
				TRY(add_line(state, notifier, *rule));
	return NULL;
}

/* What a hidden site tells is needed at once, by the first true hit. */
static struct sdt_error *add_hit(struct state *state, const struct state_site *site,
				 const struct peek *peek, struct trace_event hit)
{
	struct value *values =
		arena_alloc(&state->arena, site->wanted.argument_count + 1U, sizeof(*values));

	TRY_ALLOC(values);
	TRY(peek_values(peek, &site->wanted, &state->arena, values));
	hit.type = TRACE_HIT;
	hit.hit = (struct trace_hit){ .site = &site->shown->trace, .values = values };
	if (!hit_passes(site->when, &hit))
		return NULL;
	if (site->shown->is_hidden)
		return rules_apply(sites_rules(state->armed), site->shown, &hit);
	return vec_push(&state->events, (struct state_event){ hit, site->shown });
}

static struct sdt_error *read_variables(struct state *state, uint32_t max_string,
					struct trace_event event)
{
	AUTO(mappings) mappings = { 0 };
	AUTO_PTR(sdt_error) gone = proc_read_mappings(event.thread.pid, &mappings);
	AUTO(peek) peek = { .memory = -1, .max_string = max_string };
	const struct binary *binary = NULL;

	for (size_t i = 0; i < state->sites.count && !gone; i++) {
		const struct state_site *site = &state->sites.items[i];

		if (site->wanted.binary != binary) {
			binary = site->wanted.binary;
			peek_release(&peek);
			TRY(peek_open(&peek, event.thread.pid, &mappings, &site->wanted));
		}
		if (peek.memory >= 0)
			TRY(add_hit(state, site, &peek, event));
	}
	return NULL;
}

static bool read_proc(int32_t tid, const char *name, void *bytes, size_t size)
{
	AUTO_FD int fd = -1;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/%s", tid, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && read(fd, bytes, size) > 0;
}

/* The file says "running", or starts with the system call's number, which is -1 outside one. */
static struct sdt_error *read_wait(struct state *state, struct trace_event event)
{
	char text[32] = "", *end;
	uint8_t identity[EI_NIDENT] = "";
	long number;

	if (!read_proc(event.thread.tid, "syscall", text, sizeof(text) - 1))
		return NULL;
	number = strtol(text, &end, 10);
	if (end == text)
		return NULL;
	read_proc(event.thread.tid, "exe", identity, sizeof(identity));
	event.type = TRACE_WAIT;
	event.wait = (struct trace_wait){
		.kind = WAIT_BLOCKED,
		.syscall = syscall_name(number, identity[EI_CLASS] == ELFCLASS32),
		.waker = NO_THREAD,
		.goes_on = true,
	};
	return vec_push(&state->events, (struct state_event){ event, NULL });
}

static struct sdt_error *list_threads(const struct target *target, struct family *family)
{
	AUTO(ids) pids = { 0 };

	if (!target->cgroup)
		return family_scan(&target->roots, NULL, family);
	TRY(cgroup_list(target->cgroup, &pids));
	vec_each(pid, &pids)
		TRY(family_add_process(*pid, NULL, family));
	return NULL;
}

struct sdt_error *state_read(struct state *state, uint32_t max_string, bool has_waits)
{
	const bool wants_waits = has_waits && !target_is_whole_system(state->target);
	AUTO(family) family = { 0 };

	if (state->target->launch->pid || (!state->sites.count && !wants_waits))
		return NULL;
	TRY(list_threads(state->target, &family));
	vec_each(member, &family) {
		struct trace_event event = { .cpu = -1,
					     .thread = { member->pid, member->tid, "" } };
		size_t first = state->events.count;

		memcpy(event.thread.comm, member->comm, COMM_SIZE);
		/* Variables belong to a process, whose first thread stands for it. */
		if (member->pid == member->tid && state->sites.count)
			TRY(read_variables(state, max_string, event));
		if (wants_waits)
			TRY(read_wait(state, event));
		/* A hit while it was being read must come before it too. */
		for (uint64_t now = clock_ns(CLOCK_MONOTONIC); first < state->events.count;
		     first++) {
			struct trace_event *read = &state->events.items[first].event;

			read->time_ns = now;
			if (read->type == TRACE_WAIT)
				read->wait.since_ns = now;
		}
	}
	return NULL;
}

void state_release(struct state *state)
{
	vec_free(&state->sites);
	vec_free(&state->events);
	intmap_release(&state->moved);
	arena_release(&state->arena);
}

struct state_event *state_take(struct state *state)
{
	struct state_event *taken = &state->events.items[state->next++];

	return intmap_get(&state->moved, (uint32_t)taken->event.thread.tid) ? NULL : taken;
}
