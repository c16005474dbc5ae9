#include "engine/jump/plans.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/shm.h>

#include "base/units.h"

#define LANES_TOTAL (32 * MIB)
#define LANES_TOTAL_MAX (4096 * MIB)
#define LANE_SIZE (256 * KIB)
#define LANE_SIZE_MIN (4 * KIB)
#define LANES_MIN 4
#define LANES_MAX 256
#define NOTE_LANES 32
#define NOTE_LANE_SIZE (64 * KIB)

#if defined(__aarch64__)
#define OWN_ARCH ARCH_AARCH64
#define VDSO_CLOCK "__kernel_clock_gettime"
#else
#define OWN_ARCH ARCH_X86_64
#define VDSO_CLOCK "__vdso_clock_gettime"
#endif

struct planned_binary {
	const struct binary *binary;
	struct patcher patcher;
	bool is_published;
};

void plans_size_lanes(struct plans *plans, uint64_t buffer_size, uint32_t max_string)
{
	const uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	struct lane_set *hits = &plans->lanes[LANES_OF_HITS],
			*notes = &plans->lanes[LANES_OF_NOTES];
	uint64_t total = MIN(MIN(buffer_size, LANES_TOTAL_MAX) * cpus, LANES_TOTAL_MAX);

	total = buffer_size ? total : LANES_TOTAL;
	hits->size = LANE_SIZE_MIN;
	while (hits->size < MAX(MAX(LANE_SIZE, 16ULL * max_string), total / LANES_MAX) &&
	       hits->size * 2ULL <= (buffer_size ?: total))
		hits->size *= 2;
	hits->count = (uint32_t)MAX(total / hits->size, LANES_MIN);
	hits->heads = sizeof(struct jump_state);
	*notes = (struct lane_set){ NOTE_LANES, NOTE_LANE_SIZE,
				    .heads = hits->heads + hits->count * sizeof(struct lane) };
	notes->data = notes->heads + notes->count * sizeof(struct lane);
	hits->data = lanes_end(notes);
}

void plans_release(struct plans *plans)
{
	vec_each(planned, &plans->binaries)
		patcher_release(&(*planned)->patcher);
	if (plans->shared) {
		__atomic_store_n(&plans->shared->is_on, false, __ATOMIC_RELEASE);
		shmdt(plans->shared);
	}
	if (plans->state)
		shmdt(plans->state);
	vec_free(&plans->binaries);
	vec_free(&plans->sites);
	strmap_release(&plans->warned);
	arena_release(&plans->arena);
}

static struct sdt_error *plan_binary(struct plans *plans, const struct binary *binary,
				     struct planned_binary **planned)
{
	struct sdt_error *error;

	for (size_t i = plans->binaries.count; i--;) {
		*planned = plans->binaries.items[i];
		if ((*planned)->binary == binary)
			return NULL;
	}
	TRY_ALLOC(*planned = arena_alloc(&plans->arena, 1, sizeof(**planned)));
	(*planned)->binary = binary;
	error = patcher_open(&(*planned)->patcher, binary->fd, binary->path);
	error = error ?: vec_push(&plans->binaries, *planned);
	if (error)
		patcher_release(&(*planned)->patcher);
	return error;
}

struct sdt_error *plans_add(struct plans *plans, struct armed_site *site, uint32_t max_string)
{
	const struct site *place = site->wanted->site;
	const struct fetch_room room = {
		.size = plans->lanes[LANES_OF_HITS].size / 2 - sizeof(struct frame),
		.cause = "--buffer-size allows no more",
	};
	struct jump_site *plan = site->plan = arena_alloc(&plans->arena, 1, sizeof(*plan));

	TRY_ALLOC(plan);
	if (plans->sites.count == JUMP_SITES_MAX)
		return error_new(ERROR_LIMIT, "the jump engine's table of sites is full");
	if (site->wanted->binary->arch != OWN_ARCH) {
		site->refusal = "the jump engine patches only 64-bit programs of this machine";
		return NULL;
	}
	TRY(fetch_plan_make(site, max_string, &room, &plans->arena, &plan->fetches));
	TRY(plan_binary(plans, site->wanted->binary, &plan->binary));
	TRY(vec_reserve(&plans->sites, plans->sites.count + 1));
	TRY(patcher_add(&plan->binary->patcher,
			(struct patch_site){
				(int64_t)place->address,
				place->semaphore_offset ? (int64_t)place->semaphore_address : 0,
				(uint32_t)plans->sites.count },
			&site->refusal));
	return site->refusal ? NULL : vec_push(&plans->sites, site);
}

const char *plans_describe(const struct armed_site *site)
{
	const struct jump_site *plan = site->plan;
	const int64_t address = (int64_t)site->wanted->site->address;

	vec_each(patch, &plan->binary->patcher.patches)
		if (patch->stub_size && !patch->is_site && patch->address > address &&
		    patch->address < address + 5)
			return "a jump, for which an instruction after the site is moved";
	return "a jump in place of the site";
}

/* Linux lets a process attach a segment that is already marked for removal. */
static void *make_segment(size_t size, uid_t user, mode_t mode, int *id)
{
	struct shmid_ds status = { .shm_perm = { .uid = user, .gid = getegid(), .mode = mode } };
	void *memory;

	if ((*id = shmget(IPC_PRIVATE, size, 0600)) < 0)
		return NULL;
	memory = shmat(*id, NULL, 0);
	shmctl(*id, IPC_RMID, NULL);
	return (intptr_t)memory == -1 || shmctl(*id, IPC_SET, &status) < 0 ? NULL : memory;
}

/* Every process of this kernel has the same vDSO. */
static uint64_t find_clock(void)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void *clock = vdso ? dlsym(vdso, VDSO_CLOCK) : NULL;

	return clock ? (uintptr_t)clock - getauxval(AT_SYSINFO_EHDR) : 0;
}

static void make_setting(struct plans *plans, int id, uint64_t token)
{
	AUTO(buf) status = { 0 };
	const char *filters;

	error_free(io_read_file(AT_FDCWD, "/proc/self/status", MIB, &status));
	filters = strstr(buf_text(&status), SECCOMP_FILTERS);
	snprintf(plans->setting, sizeof(plans->setting), JUMP_VARIABLE "=%x:%" PRIx64 ":%ld", id,
		 token, filters ? strtol(filters + strlen(SECCOMP_FILTERS), NULL, 10) : 0);
}

struct sdt_error *plans_share(struct plans *plans, uid_t user)
{
	static const char *const namespaces[] = JUMP_NAMESPACES;
	const struct lane_set *hits = &plans->lanes[LANES_OF_HITS];
	struct jump_plans *shared;
	uint64_t token = 0;
	int id, lanes_id;

	plans->state = make_segment(lanes_end(hits), user, 0600, &lanes_id);
	plans->shared = plans->state ? make_segment(JUMP_PLANS_SIZE, user, 0400, &id) : NULL;
	if (!plans->shared)
		return error_hint(
			error_system(errno, "cannot share %s of memory with the command",
				     format_size(lanes_end(hits) + JUMP_PLANS_SIZE).text),
			"give a smaller --buffer-size, or raise the limits in 'ipcs -lm'");
	if (getrandom(&token, sizeof(token), 0) < 0)
		return error_system(errno, "cannot get a random number");
	shared = plans->shared;
	shared->token = token;
	shared->layout = JUMP_LAYOUT;
	shared->recorder = getpid();
	shared->lanes_id = lanes_id;
	shared->clock_offset = find_clock();
	shared->page_size = (uint32_t)getpagesize();
	memcpy(shared->lanes, plans->lanes, sizeof(shared->lanes));
	for (size_t i = 0; i < ARRAY_SIZE(namespaces); i++) {
		struct stat status;

		shared->namespaces[i] = stat(namespaces[i], &status) == 0 ? status.st_ino : 0;
	}
	plans->used = sizeof(*shared);
	make_setting(plans, id, token);
	return NULL;
}

static void *allocate(struct plans *plans, size_t size)
{
	void *memory = (char *)plans->shared + plans->used;

	if (size > JUMP_PLANS_SIZE - plans->used)
		return NULL;
	plans->used += (uint32_t)(size + 7) & ~7U;
	return memory;
}

static struct sdt_error *no_room(void)
{
	return error_hint(error_new(ERROR_LIMIT, "the jump engine's plans take over %s",
				    format_size(JUMP_PLANS_SIZE).text),
			  "select fewer probes");
}

static struct sdt_error *publish_plan(struct plans *plans, const struct patcher *patcher,
				      const struct plan_key *key, int32_t asker)
{
	const uint32_t offset = plans->used;
	AUTO(buf) bytes = { 0 };
	struct binary_plan *plan;

	TRY(patcher_write(patcher, &bytes));
	if (!(plan = allocate(plans, bytes.size)))
		return no_room();
	memcpy(plan, bytes.data, bytes.size);
	plan->key = *key;
	plan->older = plans->newest_plan;
	plan->asker = asker;
	plans->newest_plan = offset;
	__atomic_store_n(&plans->shared->newest_plan, offset, __ATOMIC_RELEASE);
	return NULL;
}

static struct sdt_error *publish_fetches(struct plans *plans, uint32_t number)
{
	const struct armed_site *site = plans->sites.items[number];
	struct jump_site *plan = site->plan;
	const size_t size = plan->fetches.entry_count * sizeof(struct fetch_entry);

	plans->shared->sites[number] = plans->used;
	if (!(plan->shared = allocate(plans, sizeof(*plan->shared) + size)))
		return no_room();
	*plan->shared = (struct site_fetches){ plan->fetches.record_size, true,
					       site->wanted->argument_count };
	memcpy(plan->shared->entries, plan->fetches.entries, size);
	plan->binary->is_published = false;
	return NULL;
}

struct sdt_error *plans_publish(struct plans *plans)
{
	for (; plans->published < plans->sites.count; plans->published++)
		TRY(publish_fetches(plans, plans->published));
	vec_each(each, &plans->binaries) {
		const struct file_stamp *stamp = &(*each)->binary->stamp;
		const struct plan_key key = { stamp->id.device, stamp->id.inode, stamp->size,
					      stamp->changed_ns };

		if (!(*each)->is_published)
			TRY(publish_plan(plans, &(*each)->patcher, &key, 0));
		(*each)->is_published = true;
	}
	return NULL;
}

struct armed_site *plans_decode(const struct plans *plans, const struct lane_record *record,
				struct wide_texts *texts, struct value *values)
{
	const struct hit_record *hit = record->bytes;
	const struct jump_site *plan;
	struct armed_site *site;

	if (unlikely(record->size < sizeof(hit->head) || hit->head.site >= plans->sites.count ||
		     hit->head.global_id <= 0))
		return NULL;
	site = plans->sites.items[hit->head.site];
	plan = site->plan;
	if (unlikely(!site->is_armed ||
		     !fetch_plan_is_sound(&plan->fetches, site, hit, record->size)))
		return NULL;
	fetch_plan_decode(&plan->fetches, site, hit, texts, values);
	return site;
}

/* A new mode or link changes a file's time, and nothing in it. The library compares the code. */
static const struct planned_binary *find_binary(const struct plans *plans,
						const struct plan_key *key)
{
	for (size_t i = plans->binaries.count; i--;) {
		const struct binary *binary = plans->binaries.items[i]->binary;

		if (file_id_equal(binary->stamp.id, (struct file_id){ key->device, key->inode }) &&
		    binary->stamp.size == key->size && !binary->is_outdated)
			return plans->binaries.items[i];
	}
	return NULL;
}

static void warn_once(struct plans *plans, int32_t pid, const char *what, const char *cause)
{
	AUTO(buf) text = { 0 };

	buf_printf(&text, "%s: %s", what, cause);
	if (strmap_get(&plans->warned, text.data, text.size))
		return;
	error_free(strmap_put(&plans->warned, text.data, text.size, plans));
	notify(plans->notifier, NOTICE_WARNING,
	       "the hits of %s are missed in process %" PRId32 ", and perhaps in later ones: %s",
	       what, pid, cause);
}

static struct sdt_error *plan_for_process(struct plans *plans, const struct planned_binary *planned,
					  const struct note *note, const struct note_file *file)
{
	AUTO(mappings) mappings = { 0 };
	AUTO(patcher) patcher = { 0 };

	if (!planned)
		return publish_plan(plans, &patcher, &file->key, note->tid);
	error_free(proc_read_mappings(note->pid, &mappings));
	TRY(patcher_open(&patcher, planned->binary->fd, planned->binary->path));
	TRY(patcher_fit(&patcher, &mappings, file->bias, file->ceiling));
	vec_each(site, &planned->patcher.sites) {
		const char *refusal;

		TRY(patcher_add(&patcher, *site, &refusal));
		if (refusal)
			warn_once(plans, note->pid, plans->sites.items[site->number]->trace.probe,
				  refusal);
	}
	return publish_plan(plans, &patcher, &file->key, note->tid);
}

void plans_answer(struct plans *plans, const struct note *note, const struct note_file *file)
{
	static const char *const causes[PATCH_FAILURES] = {
		[PATCH_DONE] = "the cause is not known",
		[PATCH_UNANSWERED] = "sdt did not answer in time when it was loaded",
		[PATCH_NO_ROOM] = "the addresses for the stubs are taken",
		[PATCH_OTHER_CODE] = "its code is not the file's, as under another tracer",
		[PATCH_DENIED] = "the process may not change its own code",
		[PATCH_SHADOW_STACK] = "the process has a shadow stack",
		[PATCH_UNSEEN] = ("it was loaded late, and lacks the compiler's start files, "
				  "or the program is built with -pg"),
	};
	const struct planned_binary *planned = find_binary(plans, &file->key);
	AUTO_PTR(sdt_error) error = NULL;

	if (note->kind == NOTE_ASK)
		error = plan_for_process(plans, planned, note, file);
	__atomic_store_n(&plans->state->is_unanswered, error != NULL, __ATOMIC_RELEASE);
	if (planned && (error || note->kind == NOTE_UNPATCHED))
		warn_once(plans, note->pid, planned->binary->path,
			  error ? error->message : causes[(uint32_t)note->number % PATCH_FAILURES]);
}
