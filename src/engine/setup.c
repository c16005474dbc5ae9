#include "engine/setup.h"

#include "base/same_file.h"
#include "engine/uprobes.h"

struct sdt_error *engine_setup_check(const struct engine_setup *setup)
{
	(void)setup;
	return uprobes_check();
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
	return setup->facts.asked != ENGINE_TRACEFS && try_bpf(setup) && setup->bpf->spares_others;
}

static bool is_miscounted(const struct site *site)
{
	return site->semaphore_offset && (site->shadow || site->is_mapped_twice);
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

/* Plans each site for tracefs, to learn what that engine would make of it. */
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
		facts->has_stray_semaphore |= is_miscounted(sites[i].wanted->site);
	}
	if (facts->target != TARGET_RUNNING || !count)
		return NULL;
	return engine->type->preview(engine, list, count, note_reuse, &facts->reuses_event);
}

static bool maps_any(int32_t pid, const struct intmap *by_inode, struct mappings *mappings)
{
	AUTO_PTR(sdt_error) gone = proc_read_mappings(pid, mappings);

	if (gone)
		return false;
	vec_each(mapping, mappings) {
		const struct binary *binary = intmap_get(by_inode, mapping->file.inode);

		if (binary && mapping->executable && mapping_may_be_of(pid, mapping, binary->fd))
			return true;
	}
	return false;
}

static struct sdt_error *find_sharer(const struct selection *selection, int32_t command_pid,
				     bool *found)
{
	AUTO(intmap) by_inode = { 0 };
	AUTO(mappings) mappings = { 0 };
	AUTO(ids) pids = { 0 };
	const struct binary *last = NULL;

	for (size_t i = 0; i < selection_count(selection); i++) {
		struct binary *binary = selection_site(selection, i)->binary;
		struct file_id mapped_as;

		if (binary == last)
			continue;
		last = binary;
		TRY(proc_mapped_id(binary->fd, &mapped_as));
		TRY(intmap_put(&by_inode, mapped_as.inode, binary));
	}
	if (last)
		TRY(proc_list_processes(&pids));
	for (size_t i = 0; i < pids.count && !*found; i++)
		*found = pids.items[i] != getpid() && pids.items[i] != command_pid &&
			 maps_any(pids.items[i], &by_inode, &mappings);
	return NULL;
}

/* Each fact is sought only while the choice is still tracefs, since the later ones cost more. */
static struct sdt_error *choose(const struct engine_setup *setup, const struct selection *selection,
				int32_t command_pid, struct engine_choice *choice)
{
	struct engine_facts facts = setup->facts;
	struct engine *trial;
	struct sdt_error *error;

	*choice = engine_choose(&facts);
	if (facts.asked != ENGINE_AUTO || engine_flag_needing_bpf(&facts) || facts.has_named_entry)
		return NULL;
	TRY(tracefs_engine.open(&setup->options, &trial));
	error = ask_tracefs(trial, selection, &facts);
	TRY(error_first(error, tracefs_engine.close(trial)));
	if (facts.target == TARGET_COMMAND && engine_choose(&facts).kind == ENGINE_TRACEFS)
		TRY(find_sharer(selection, command_pid, &facts.has_shared_binary));
	*choice = engine_choose(&facts);
	return NULL;
}

static struct sdt_error *refuse(struct engine_setup *setup)
{
	const char *flag = engine_flag_needing_bpf(&setup->facts);
	struct sdt_error *error = TAKE(setup->bpf_refusal);

	error = flag ? error_context(error, "%s needs the BPF engine, which cannot run", flag)
		     : error_context(error, "the BPF engine cannot run");
	return error->hint ? error
			   : error_hint(error, "leave out %s, or see 'sdt doctor'",
					flag ? flag : "--engine bpf");
}

struct sdt_error *engine_setup_open(struct engine_setup *setup, const struct selection *selection,
				    int32_t command_pid, struct engine **engine)
{
	AUTO(buf) text = { 0 };
	struct engine_choice choice;

	TRY(choose(setup, selection, command_pid, &choice));
	setup->reason = choice.reason;
	if (choice.kind == ENGINE_BPF && try_bpf(setup)) {
		*engine = TAKE(setup->bpf);
		return NULL;
	}
	if (choice.kind == ENGINE_BPF && !choice.fallback_cost)
		return refuse(setup);
	if (choice.kind == ENGINE_BPF) {
		setup->reason = "the BPF engine cannot run";
		buf_printf(&text, "%s (%s); with tracefs, %s", setup->reason,
			   setup->bpf_refusal->message, choice.fallback_cost);
		TRY_ALLOC(setup->fallback = strdup(buf_text(&text)));
	}
	close_bpf(setup);
	setup->options.off_cpu = false;
	return tracefs_engine.open(&setup->options, engine);
}
