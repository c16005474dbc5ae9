#include "engine/setup.h"

#include "base/same_file.h"
#include "engine/jump/jump.h"
#include "engine/uprobes.h"

static bool will_jump(const struct engine_setup *setup)
{
	return engine_choose(&setup->facts).kind == ENGINE_JUMP;
}

static struct sdt_error *check_uprobes(const struct engine_setup *setup)
{
	const char *command = setup->options.launch ? setup->options.launch->path : NULL;

	if (command && strcmp(basename(command), "valgrind") == 0)
		return error_hint(
			error_new(ERROR_FAILED,
				  "valgrind copies the breakpoint of a uprobe, and dies of it"),
			"record it with the jump engine, which takes no stacks, waits or samples");
	return uprobes_check();
}

struct sdt_error *engine_setup_check(struct engine_setup *setup)
{
	const char *flag = engine_flag_needing_uprobes(&setup->facts);
	AUTO_PTR(sdt_error) error = will_jump(setup) ? NULL : check_uprobes(setup);

	setup->facts.lacks_uprobes = error;
	if (!error || !will_jump(setup))
		return TAKE(error);
	return flag ? error_context(TAKE(error), "%s needs uprobes", flag) : NULL;
}

static void close_bpf(struct engine_setup *setup)
{
	if (setup->bpf)
		error_free(bpf_engine.close(TAKE(setup->bpf)));
}

void engine_setup_release(struct engine_setup *setup)
{
	close_bpf(setup);
	error_free(TAKE(setup->bpf_refusal));
	free(TAKE(setup->fallback));
}

static bool try_bpf(struct engine_setup *setup)
{
	struct engine *engine;

	if (!setup->bpf && !setup->bpf_refusal) {
		setup->bpf_refusal = bpf_engine.open(&setup->options, &engine);
		setup->bpf = setup->bpf_refusal ? NULL : engine;
	}
	return setup->bpf;
}

bool engine_setup_spares_others(struct engine_setup *setup)
{
	if (will_jump(setup))
		return true;
	return setup->facts.asked != ENGINE_TRACEFS && try_bpf(setup) && setup->bpf->spares_others;
}

/* An operand that the scanner could not make sense of is beyond either engine. */
static bool has_hard_argument(const struct armed_site *site)
{
	for (uint8_t i = 0; i < site->wanted->argument_count; i++) {
		const struct operand *operand = site->wanted->arguments[i].reading.at.operand;

		if (site->gaps[i].caveat ||
		    (site->gaps[i].unavailable && operand->fetch.kind != FETCH_UNAVAILABLE))
			return true;
	}
	return false;
}

static void note_reuse(void *context, const struct site_preview *preview)
{
	*(bool *)context |= preview->is_shared;
}

/* Whether tracefs could fetch each site, or reuse an event for it. The kernel stays as it is. */
static struct sdt_error *ask_tracefs(struct engine *engine, const struct selection *selection,
				     struct engine_facts *facts)
{
	size_t count = selection_count(selection);
	AUTO_FREE struct armed_site *sites = calloc(count + 1, sizeof(*sites));
	AUTO_FREE struct armed_site **list = calloc(count + 1, sizeof(struct armed_site *));

	TRY_ALLOC(sites && list);
	for (size_t i = 0; i < count; i++) {
		list[i] = &sites[i];
		sites[i].wanted = selection_site(selection, i);
		TRY(engine->type->plan(engine, &sites[i]));
		facts->has_hard_argument |= has_hard_argument(&sites[i]);
	}
	if (facts->target == TARGET_SYSTEM || !count)
		return NULL;
	return engine->type->preview(engine, list, count, note_reuse, &facts->reuses_event);
}

static struct sdt_error *learn_of_sites(struct engine_setup *setup,
					const struct selection *selection)
{
	struct engine *tracefs;
	struct sdt_error *error;

	TRY(tracefs_engine.open(&setup->options, &tracefs));
	error = ask_tracefs(tracefs, selection, &setup->facts);
	return error_first(error, tracefs_engine.close(tracefs));
}

static bool reads_memory(const struct wanted_site *site)
{
	for (uint8_t i = 0; i < site->argument_count; i++) {
		const struct access *at = &site->arguments[i].reading.at;

		if (at->depth || at->operand->fetch.kind == FETCH_MEMORY ||
		    at->operand->fetch.kind == FETCH_INDEXED)
			return true;
	}
	return false;
}

/*
 * tracefs waits for a page that userfaultfd is to supply, and all tracing then waits for that hit.
 * It fetches in every process of the binary, whatever the target.
 */
static struct sdt_error *look_for_userfaultfd(const struct selection *selection, bool *found)
{
	const struct binary *searched = NULL;
	AUTO(ids) pids = { 0 };

	for (size_t i = 0; i < selection_count(selection); i++) {
		const struct wanted_site *site = selection_site(selection, i);

		if (site->binary == searched || !reads_memory(site))
			continue;
		searched = site->binary;
		TRY(list_processes_running(searched->fd, &pids));
		vec_each(pid, &pids)
			*found = *found || proc_has_descriptor_of(*pid, "anon_inode:[userfaultfd]");
	}
	return NULL;
}

static struct sdt_error *refuse(struct engine_setup *setup)
{
	const char *flag = engine_flag_needing_bpf(&setup->facts);
	struct sdt_error *error = TAKE(setup->bpf_refusal);

	if (setup->facts.may_hang)
		return error_hint(
			error_context(error, "%s, and the BPF engine cannot run", setup->reason),
			"if no argument lies in memory of that userfaultfd, give --engine tracefs");
	error = flag ? error_context(error, "%s needs the BPF engine, which cannot run", flag)
		     : error_context(error, "the BPF engine cannot run");
	return error->hint ? error
			   : error_hint(error, "leave out %s, or see 'sdt doctor'",
					flag ? flag : "--engine bpf");
}

static struct sdt_error *open_jump(struct engine_setup *setup, struct engine **engine)
{
	AUTO(buf) text = { 0 };

	setup->reason = engine_choose(&setup->facts).reason;
	if (setup->options.off_cpu || setup->options.sample_hz) {
		buf_printf(&text, "%s, so the preset goes on without waits and samples",
			   setup->facts.lacks_uprobes ? setup->reason : "--engine asks for jump");
		TRY_ALLOC(setup->fallback = strdup(buf_text(&text)));
	}
	setup->options.off_cpu = false;
	setup->options.sample_hz = 0;
	return jump_engine.open(&setup->options, engine);
}

struct sdt_error *engine_setup_open(struct engine_setup *setup, const struct selection *selection,
				    struct engine **engine)
{
	AUTO(buf) text = { 0 };
	struct engine_choice choice;

	if (will_jump(setup))
		return open_jump(setup, engine);
	if (setup->facts.asked == ENGINE_AUTO)
		TRY(learn_of_sites(setup, selection));
	choice = engine_choose(&setup->facts);
	if (setup->facts.asked == ENGINE_AUTO &&
	    (choice.kind == ENGINE_TRACEFS || (choice.tracefs_cost && !try_bpf(setup))))
		TRY(look_for_userfaultfd(selection, &setup->facts.may_hang));
	choice = engine_choose(&setup->facts);
	setup->reason = choice.reason;
	if (choice.kind == ENGINE_BPF && try_bpf(setup)) {
		*engine = TAKE(setup->bpf);
		return NULL;
	}
	if (choice.kind == ENGINE_BPF && !choice.tracefs_cost)
		return refuse(setup);
	if (choice.kind == ENGINE_BPF) {
		setup->reason = "the BPF engine cannot run";
		buf_printf(&text, "%s (%s); with tracefs, %s", setup->reason,
			   setup->bpf_refusal->message, choice.tracefs_cost);
	} else if (choice.tracefs_cost) {
		buf_printf(&text, "%s, so %s; --no-reuse spares them", choice.reason,
			   choice.tracefs_cost);
	}
	if (text.size)
		TRY_ALLOC(setup->fallback = strdup(buf_text(&text)));
	close_bpf(setup);
	setup->options.off_cpu = false;
	setup->options.sample_hz = 0;
	return tracefs_engine.open(&setup->options, engine);
}
