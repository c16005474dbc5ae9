/*
 * Joins the recording, and finds a plan for each binary before its code runs. The loader runs this
 * library's constructor before any other. A binary that is loaded later calls __gmon_start__()
 * before its own constructors, as the compiler's start files have it do for the sake of gprof.
 *
 * The loader's audit interface would tell of binaries too, but with it the loader sizes the
 * threads' static storage early, and programs with jemalloc or a sanitizer then fail to start.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "engine/jump/preload/apply.h"

#define ANSWER_NS 10000000000ULL
#define ASKS_MAX 3
#define LATE_BINARIES_MAX 256
#define MIB (1ULL << 20)
#define ADDRESS_SPACE_MIN (1024 * MIB)
#define HWCAP_SVE_ (1UL << 22)

extern char **environ;
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned int __rseq_size __attribute__((weak));

/* The loader's lock guards all of this. */
static struct {
	uint64_t ceiling;
	int32_t pid;	      /* that ran the exec */
	uint32_t first_count; /* of the binaries that came with the program, and stay */
	struct late_binary {
		const struct binary_plan *plan; /* or NULL */
		uint64_t bias;
		bool is_loaded;
	} late[LATE_BINARIES_MAX];
} loads;

/* A search among the loaded binaries. */
struct walk {
	uint32_t index;
	uint64_t address;
	struct dl_phdr_info found;
};

static bool read_at(long fd, void *to, size_t size, uint64_t offset)
{
	return SYSCALL(SYS_pread64, fd, to, size, offset) == (long)size;
}

/* Spares sdt the question for most files. */
static bool may_have_probes(long fd)
{
	static const char wanted[] = ".note.stapsdt";
	Elf64_Shdr names, section;
	char name[sizeof(wanted)];
	Elf64_Ehdr file;

	if (!read_at(fd, &file, sizeof(file), 0) ||
	    !read_at(fd, &names, sizeof(names), file.e_shoff + file.e_shstrndx * sizeof(names)))
		return true;
	for (uint32_t i = 0; i < file.e_shnum; i++)
		if (read_at(fd, &section, sizeof(section), file.e_shoff + i * sizeof(section)) &&
		    section.sh_type == SHT_NOTE &&
		    read_at(fd, name, sizeof(name), names.sh_offset + section.sh_name) &&
		    same_bytes(name, wanted, sizeof(name)))
			return true;
	return false;
}

/* Gives the path, or NULL if there is no such file, as for the vDSO. */
static const char *describe(const struct dl_phdr_info *object, struct note_file *file,
			    bool *has_probes)
{
	const char *path = object->dlpi_name;
	struct stat status;
	long fd, failure, length = -1;

	if (!*path) /* the program, which may have been started as an argument of the loader */
		path = getauxval(AT_BASE) ? "/proc/self/exe" : (const char *)getauxval(AT_EXECFN);
	if (same_bytes(path, "linux-vdso.", 11))
		return NULL;
	fd = SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	*has_probes = fd < 0 || may_have_probes(fd);
	failure = fd < 0 ? SYSCALL(SYS_newfstatat, AT_FDCWD, path, &status)
			 : SYSCALL(SYS_fstat, fd, &status);
	if (fd >= 0)
		SYSCALL(SYS_close, fd);
	if (failure)
		return NULL;
	file->key = (struct plan_key){ status.st_dev, status.st_ino, (uint64_t)status.st_size,
				       (uint64_t)status.st_ctim.tv_sec * 1000000000 +
					       (uint64_t)status.st_ctim.tv_nsec };
	file->bias = object->dlpi_addr;
	file->ceiling = loads.ceiling;
	for (int i = object->dlpi_phnum; i--;)
		if (object->dlpi_phdr[i].p_type == PT_LOAD && object->dlpi_phdr[i].p_flags & PF_X)
			file->code = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
	if (!*object->dlpi_name)
		length = SYSCALL(SYS_readlinkat, AT_FDCWD, path, file->path, JUMP_PATH_MAX - 1);
	if (length < 0)
		return path;
	file->path[length] = '\0';
	return file->path;
}

/* The newest plan for a file, from the one at `offset` back. */
static const struct binary_plan *find_plan(uint32_t offset, const struct plan_key *key)
{
	for (const struct binary_plan *plan; offset; offset = plan->older) {
		plan = (const void *)((const char *)library.plans + offset);
		if (same_bytes(&plan->key, key, sizeof(*key)))
			return plan;
	}
	return NULL;
}

static bool is_recording(void)
{
	return LOAD(library.plans->is_on) &&
	       (library.process->is_foreign ||
		SYSCALL(SYS_kill, library.plans->recorder, 0) != -ESRCH);
}

/* Gives sdt's answer, or NULL. */
static const struct binary_plan *ask(const struct note_file *file, const char *path)
{
	const struct binary_plan *known = find_plan(LOAD(library.plans->newest_plan), &file->key);
	struct note note = { .kind = NOTE_ASK };

	if (library.process->is_foreign)
		return NULL;
	send_note(&note, file, path);
	while (note.time_ns && is_recording() && !LOAD(library.state->is_unanswered)) {
		const struct binary_plan *plan =
			find_plan(LOAD(library.plans->newest_plan), &file->key);

		for (; plan != known; plan = find_plan(plan->older, &file->key))
			if (plan->asker == note.tid || !known)
				return plan;
		if (now_ns() - note.time_ns > ANSWER_NS)
			STORE(library.state->is_unanswered, true);
		SYSCALL(SYS_nanosleep, (&(struct timespec){ 0, 500000 }));
	}
	return NULL;
}

/* A plan fails where the address of a stub is taken. sdt then plans around this process's. */
static enum patch_failure patch(const struct dl_phdr_info *object, const struct note_file *file,
				const char *path, const struct binary_plan **plan)
{
	enum patch_failure failure = PATCH_NO_ROOM;

	for (int asks = 0; failure == PATCH_NO_ROOM && asks <= ASKS_MAX; asks++) {
		if (!*plan && !(*plan = ask(file, path)))
			return PATCH_UNANSWERED;
		for (; *plan; *plan = find_plan((*plan)->older, &file->key)) {
			if (!(*plan)->patch_count)
				return PATCH_DONE;
			failure = apply_plan(*plan, object, loads.ceiling);
			if (failure != PATCH_NO_ROOM)
				break;
		}
	}
	return failure;
}

static void tell(enum note_kind kind, int32_t number, const struct note_file *file,
		 const char *path)
{
	if (!library.process->is_foreign)
		send_note(&(struct note){ .kind = kind,
					  .other = (int32_t)SYSCALL(SYS_getppid),
					  .number = number },
			  file, path);
}

/* Gives the plan that it applied, or NULL. */
static const struct binary_plan *take_binary(const struct dl_phdr_info *object, bool has_run)
{
	static struct note_file file;
	const struct binary_plan *plan;
	enum patch_failure failure;
	bool has_probes;
	const char *path = describe(object, &file, &has_probes);

	if (!path)
		return NULL;
	if (!*object->dlpi_name)
		tell(NOTE_EXEC, 0, &file, path);
	plan = find_plan(LOAD(library.plans->newest_plan), &file.key);
	if (plan ? !plan->patch_count : !has_probes)
		return NULL;
	failure = has_run ? PATCH_UNSEEN : patch(object, &file, path, &plan);
	tell(failure ? NOTE_UNPATCHED : NOTE_LOAD, failure, &file, path);
	return failure ? NULL : plan;
}

static int take_first_binary(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)size, (void)unused;
	loads.first_count++;
	take_binary(object, false);
	return 0;
}

/* Also marks the late binaries that are still loaded. */
static int find_late_binary(struct dl_phdr_info *object, size_t size, void *context)
{
	struct walk *walk = context;

	(void)size;
	if (walk->index++ < loads.first_count)
		return object_maps(object, walk->address - object->dlpi_addr, PF_X);
	if (object_maps(object, walk->address - object->dlpi_addr, PF_X)) {
		copy_bytes(&walk->found, object, offsetof(struct dl_phdr_info, dlpi_adds));
		return 0;
	}
	for (int i = 0; i < LATE_BINARIES_MAX; i++)
		loads.late[i].is_loaded |= loads.late[i].bias == object->dlpi_addr;
	return 0;
}

static void take_late_binary(void)
{
	static struct walk walk;
	struct late_binary *unused = NULL;
	const struct binary_plan *plan;

	if (!library.plans || library.is_confined)
		return;
	walk.index = walk.found.dlpi_phnum = 0;
	walk.address = (uintptr_t)__builtin_return_address(0);
	dl_iterate_phdr(find_late_binary, &walk);
	if (!walk.found.dlpi_phnum)
		return;
	/* The stubs of a binary that is gone would be in the way when it comes again. */
	for (struct late_binary *late = loads.late; late < loads.late + LATE_BINARIES_MAX; late++) {
		if (late->plan && !late->is_loaded) {
			unmap_pages(late->plan, late->bias, late->plan->page_count);
			late->plan = NULL;
		}
		unused = late->plan ? unused : late;
		late->is_loaded = false;
	}
	identify();
	plan = is_recording() ? take_binary(&walk.found, false) : NULL;
	if (unused)
		*unused = (struct late_binary){ plan, walk.found.dlpi_addr, false };
}

EXPORTED void __gmon_start__(void) __attribute__((alias("take_late_binary")));

/* A program that is built for gprof may export a function of that name itself. */
static bool calls_in(const struct dl_phdr_info *object)
{
	void (*volatile called)(void) = __gmon_start__;

	if (called != take_late_binary)
		return false;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];

		for (const Elf64_Dyn *entry = (void *)(object->dlpi_addr + segment->p_vaddr);
		     segment->p_type == PT_DYNAMIC && entry->d_tag; entry++)
			if (entry->d_tag == DT_INIT)
				return true;
	}
	return false;
}

static int report_unseen_binary(struct dl_phdr_info *object, size_t size, void *index)
{
	(void)size;
	if ((*(uint32_t *)index)++ >= loads.first_count && !calls_in(object))
		take_binary(object, true);
	return 0;
}

/* In the child of a fork, the loader's lock may be held by a thread that is no more. */
__attribute__((destructor)) static void leave(void)
{
	if (identify() && SYSCALL(SYS_getpid) == loads.pid)
		dl_iterate_phdr(report_unseen_binary, &(uint32_t){ 0 });
}

static uint64_t take_hex(const char **text)
{
	uint64_t number = 0;

	for (; (**text >= '0' && **text <= '9') || (**text >= 'a' && **text <= 'f'); ++*text)
		number = number * 16 + (uint64_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
	*text += **text == ':';
	return number;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return *prefix ? NULL : text;
}

/* With the system calls that the loader has made too. The count is in decimal, and stays so. */
static uint64_t count_seccomp_filters(void)
{
	static char status[8192];
	long fd = SYSCALL(SYS_openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
	const char *count = NULL;

	if (fd < 0)
		return 0;
	SYSCALL(SYS_read, fd, status, sizeof(status) - 1);
	SYSCALL(SYS_close, fd);
	for (const char *at = status; *at && !count; at++)
		count = after(at, SECCOMP_FILTERS);
	return count ? take_hex(&count) : 0;
}

/* The shared memory would take a noticeable part of what the program may use. */
static bool has_little_address_space(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	SYSCALL(SYS_getrlimit, RLIMIT_AS, &limit);
	return limit.rlim_cur < ADDRESS_SPACE_MIN;
}

static bool attach(const char *setting)
{
	uint64_t id = take_hex(&setting), token = take_hex(&setting);
	const struct jump_plans *plans;
	long state = -1, page = -1;

	if (count_seccomp_filters() > take_hex(&setting) || has_little_address_space())
		return false;
	plans = (const void *)SYSCALL(SYS_shmat, id, NULL, SHM_RDONLY);
	if ((long)plans < 0)
		return false;
	if (plans->token == token && plans->layout == JUMP_LAYOUT && LOAD(plans->is_on))
		state = SYSCALL(SYS_shmat, plans->lanes_id);
	if (state >= 0)
		page = SYSCALL(SYS_mmap, NULL, plans->page_size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (page < 0 || SYSCALL(SYS_madvise, page, plans->page_size, MADV_WIPEONFORK) < 0) {
		SYSCALL(SYS_shmdt, state);
		SYSCALL(SYS_shmdt, plans);
		return false;
	}
	/* A core file would take all of it, and with it the hits of other processes. */
	SYSCALL(SYS_madvise, plans, JUMP_PLANS_SIZE, MADV_DONTDUMP);
	SYSCALL(SYS_madvise, state, lanes_end(&plans->lanes[LANES_OF_HITS]), MADV_DONTDUMP);
	library.state = (struct jump_state *)state;
	library.process = (struct process *)page;
	library.plans = plans;
	return true;
}

/* The kernel leaves the stack at least 128 MiB, and a program may raise its limit to use them. */
static uint64_t find_ceiling(void)
{
	struct rlimit limit = { 0 };

	SYSCALL(SYS_getrlimit, RLIMIT_STACK, &limit);
	if (limit.rlim_cur < 128 * MIB || limit.rlim_cur > 65536 * MIB)
		limit.rlim_cur = limit.rlim_cur < 128 * MIB ? 128 * MIB : 65536 * MIB;
	return (uintptr_t)&limit - limit.rlim_cur - MIB;
}

/* The C library has not started yet, so `environ` is not set. */
__attribute__((constructor)) static void join(int count, char **words, char **environment)
{
	const char *setting = NULL;
	uint64_t vdso = getauxval(AT_SYSINFO_EHDR);

	(void)count, (void)words;
	find_wrapped();
	for (char **variable = environ ?: environment; *variable && !setting; variable++)
		setting = after(*variable, JUMP_VARIABLE "=");
	if (!setting || !attach(setting))
		return;
	if (vdso && library.plans->clock_offset)
		library.clock = (__typeof__(library.clock))(vdso + library.plans->clock_offset);
	if (&__rseq_size && __rseq_size)
		library.cpu_offset = __rseq_offset + (ptrdiff_t)sizeof(uint32_t);
#if defined(__aarch64__)
	has_sve = getauxval(AT_HWCAP) & HWCAP_SVE_;
#endif
	loads.ceiling = find_ceiling();
	loads.pid = (int32_t)SYSCALL(SYS_getpid);
	identify();
	if (is_recording())
		dl_iterate_phdr(take_first_binary, NULL);
}
