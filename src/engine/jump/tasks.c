#include "engine/jump/tasks.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "base/units.h"
#include "engine/jump/lanes.h"

/* A process cannot wake sdt without a descriptor of its own, so sdt looks this often. */
#define TICK_NS (8 * NS_PER_MS)
#define POLL_NS (40 * NS_PER_MS)
/* A program has loaded the library by then, if it ever will. */
#define EXEC_NS (5 * NS_PER_S)
#define CHILDREN_NS (250 * NS_PER_MS)
#define QUEUED_MAX 65536
#define WARNED_MAX 10
#define CLOSED_PROGRAM                                                                             \
	"a program that is static or set-uid, or is started with another user, environment, "      \
	"namespace or seccomp filter, or with a 'ulimit -v' under 1 GiB"

struct queued {
	STAILQ_ENTRY(queued) link;
	struct task_event event;
	struct note note;
	struct note_file file; /* only of TASK_MAP, and only as long as its path */
};

/* A thread that the events have told of. The first of a process stands for that too. */
struct known {
	int32_t pid, tid;
	bool was_gone; /* at the last look */
	uint64_t exec_ns;
	char *awaited; /* the program that it execs, until that has loaded the library */
};

struct jump_tasks {
	struct task_events events;
	struct plans *plans;
	const struct launch *launch;
	struct lanes lanes;
	int timer;

	STAILQ_HEAD(, queued) queue;
	struct queued *early; /* the next of PASS_EARLY, or NULL */
	size_t queued;
	uint64_t last_ns, poll_ns, children_ns;

	struct intmap known;	       /* by tid */
	struct intmap closed_children; /* that the last look found without the library */
	struct strmap warned;
	bool has_command_ended, has_lost, has_confined;
};

static struct jump_tasks *own(const struct task_events *events)
{
	return (struct jump_tasks *)events;
}

static struct queued *enqueue(struct jump_tasks *tasks, struct task_event event,
			      const struct note *note, size_t size)
{
	struct queued *entry = malloc(offsetof(struct queued, note) + MAX(size, sizeof(*note)));

	if (!entry) {
		tasks->events.troubles++;
		return NULL;
	}
	if (note)
		memcpy(&entry->note, note, size);
	event.time_ns = tasks->last_ns = MAX(tasks->last_ns, event.time_ns);
	entry->event = event;
	if (note && event.type != TASK_MAP)
		entry->event.comm = entry->note.comm;
	STAILQ_INSERT_TAIL(&tasks->queue, entry, link);
	tasks->early = tasks->early ?: entry;
	tasks->queued++;
	return entry;
}

static struct known *know(struct jump_tasks *tasks, int32_t pid, int32_t tid)
{
	struct known *known = intmap_get(&tasks->known, (uint64_t)tid) ?: calloc(1, sizeof(*known));
	AUTO_PTR(sdt_error) error =
		known ? intmap_put(&tasks->known, (uint64_t)tid, known) : error_memory();

	if (error) {
		free(intmap_remove(&tasks->known, (uint64_t)tid) ?: known);
		return NULL;
	}
	known->pid = pid;
	known->tid = tid;
	known->was_gone = false;
	return known;
}

static void warn_of_missed(struct jump_tasks *tasks, const char *name, const char *relation,
			   int32_t pid, const char *cause)
{
	if (tasks->warned.count == WARNED_MAX || strmap_get(&tasks->warned, name, strlen(name)))
		return;
	error_free(strmap_put(&tasks->warned, name, strlen(name), tasks));
	notify(tasks->plans->notifier, NOTICE_WARNING,
	       "'%s' (%s %" PRId32 ") is not recorded%s: the jump engine cannot enter %s", name,
	       relation, pid,
	       tasks->warned.count == WARNED_MAX ? ", and no more of its kind are named" : "",
	       cause);
}

static void give_up_on_exec(struct jump_tasks *tasks, struct known *process)
{
	AUTO_FREE char *path = TAKE(process->awaited);

	if (path && !tasks->has_lost)
		warn_of_missed(tasks, path, "pid", process->pid, CLOSED_PROGRAM);
}

/* With a status of -1, that is not known. */
static void end_thread(struct jump_tasks *tasks, int32_t tid, int status, uint64_t time_ns)
{
	AUTO_FREE struct known *known = intmap_remove(&tasks->known, (uint64_t)tid);

	if (!known)
		return;
	give_up_on_exec(tasks, known);
	if (tid != tasks->launch->pid)
		enqueue(tasks,
			(struct task_event){ known->pid == tid ? TASK_REAPED : TASK_EXIT, -1,
					     known->pid, tid, time_ns, .status = status },
			NULL, 0);
}

/* Tells of the process if it is new. Its parent may have ended, and then the fork tells nothing. */
static struct known *know_process(struct jump_tasks *tasks, struct task_event fork, int32_t pid,
				  bool is_new)
{
	const struct known *parent = intmap_get(&tasks->known, (uint64_t)fork.tid);

	fork.type = TASK_FORK;
	fork.tid = parent && parent->pid == fork.pid ? fork.tid : fork.pid;
	fork.child.pid = fork.child.tid = pid;
	if (is_new || !intmap_get(&tasks->known, (uint64_t)pid)) {
		enqueue(tasks, fork, NULL, 0);
		enqueue(tasks, (struct task_event){ TASK_SEEN, -1, pid, pid, .comm = "" }, NULL, 0);
	}
	return know(tasks, pid, pid);
}

/* The kernel may name the file otherwise than stat() does, and knows the whole path. */
static void take_file(struct jump_tasks *tasks, struct task_event event, struct note *note,
		      size_t size)
{
	struct note_file *file = (struct note_file *)(note + 1);
	AUTO(mappings) mappings = { 0 };
	struct queued *entry;

	event.type = TASK_MAP;
	event.mapping = (struct mapping){ .file = { file->key.device, file->key.inode },
					  .executable = true };
	error_free(proc_read_mappings(note->pid, &mappings));
	vec_each(mapping, &mappings) {
		if (file->code < mapping->start || file->code >= mapping->end ||
		    mapping->file.inode != file->key.inode ||
		    strlen(mapping->path) >= JUMP_PATH_MAX)
			continue;
		event.mapping = *mapping;
		size = (size_t)(stpcpy(file->path, mapping->path) + 1 - (char *)note);
	}
	if ((entry = enqueue(tasks, event, note, size)))
		entry->event.mapping.path = entry->file.path;
}

static void take_exec(struct known *process, uint64_t time_ns, const char *awaited)
{
	if (!process || time_ns < process->exec_ns)
		return;
	free(process->awaited);
	process->awaited = awaited ? strdup(awaited) : NULL;
	process->exec_ns = time_ns;
}

static bool is_sound(const struct lane_record *record)
{
	const size_t before_path = sizeof(struct note) + offsetof(struct note_file, path);
	const struct note *note = record->bytes;

	if (record->size < sizeof(*note) || note->pid <= 0 || note->tid <= 0 || note->other < 0 ||
	    note->comm[COMM_SIZE - 1] || note->kind > NOTE_REAPED)
		return false;
	if (note->kind < NOTE_EXEC || note->kind > NOTE_EXEC_BEGINS)
		return record->size == sizeof(*note);
	return record->size > before_path && record->size <= before_path + JUMP_PATH_MAX &&
	       !((const char *)note)[record->size - 1] &&
	       (note->other || note->kind != NOTE_EXEC_BEGINS);
}

static void take_note(struct jump_tasks *tasks, const struct lane_record *record)
{
	struct note *note = record->bytes;
	struct task_event event = { .cpu = -1, note->pid, note->tid, record->time_ns };
	struct task_event fork = { .cpu = -1, note->other, note->other_tid, record->time_ns };
	char *path = (char *)(note + 1) + offsetof(struct note_file, path);
	struct known *process;

	switch ((enum note_kind)note->kind) {
	case NOTE_THREAD:
	case NOTE_FORK:
		know_process(tasks, fork, note->pid, note->kind == NOTE_FORK);
		know(tasks, note->pid, note->tid);
		event.type = TASK_SEEN;
		enqueue(tasks, event, note, sizeof(*note));
		break;
	case NOTE_EXEC:
		take_exec(know_process(tasks, fork, note->pid, false), note->time_ns, NULL);
		event.type = TASK_EXEC;
		enqueue(tasks, event, note, sizeof(*note));
		take_file(tasks, event, note, record->size);
		break;
	case NOTE_LOAD:
	case NOTE_ASK:
	case NOTE_UNPATCHED:
		take_file(tasks, event, note, record->size);
		break;
	case NOTE_DLMOPEN:
		warn_of_missed(tasks, path, "in pid", note->pid, "a namespace of dlmopen()");
		break;
	case NOTE_LOST_SHELL:
		/* The rest of a command may hold a secret. */
		path += strspn(path, " \t\n");
		path[strcspn(path, " \t\n=")] = '\0';
		warn_of_missed(tasks, path, "a child of pid", note->pid, CLOSED_PROGRAM);
		break;
	case NOTE_EXEC_BEGINS:
		process = know_process(tasks, event, note->other, false);
		take_exec(process, note->time_ns, path);
		break;
	case NOTE_EXEC_FAILED:
		process = intmap_get(&tasks->known, (uint64_t)note->pid);
		take_exec(process, note->time_ns, NULL);
		break;
	case NOTE_CONFINED:
		if (!tasks->has_confined)
			notify(tasks->plans->notifier, NOTICE_WARNING,
			       "process %" PRId32
			       " (%s) confines itself, as with seccomp: the jump "
			       "engine counts its hits as lost, and misses the programs that it "
			       "starts",
			       note->pid, note->comm);
		tasks->has_confined = true;
		break;
	case NOTE_REAPED:
		end_thread(tasks, note->other, note->number & 0xffff, record->time_ns);
		break;
	}
}

static void take_notes(struct jump_tasks *tasks, uint64_t now_ns)
{
	uint64_t lost = lanes_take_loss(tasks->plans->state, LOST_NOTES).count;

	tasks->has_lost |= lost;
	lanes_refill(&tasks->lanes);
	for (const struct lane_record *record; (record = lanes_next(&tasks->lanes, now_ns));) {
		if (is_sound(record))
			take_note(tasks, record);
		else
			lost++;
	}
	lost += tasks->lanes.damages;
	tasks->lanes.damages = 0;
	if (!lost)
		return;
	tasks->events.troubles++;
	enqueue(tasks, (struct task_event){ TASK_LOST, -1, .lost = lost }, NULL, 0);
}

/* A thread ends here only at the second look: by then its notes, and its parent's, have come. */
static void look_at_threads(struct jump_tasks *tasks, uint64_t now_ns)
{
	AUTO(ids) gone = { 0 };
	size_t position = 0;

	for (struct known *known; (known = intmap_next(&tasks->known, &position));) {
		if (known->was_gone)
			error_free(vec_push(&gone, known->tid));
		known->was_gone = tgkill(known->pid, known->tid, 0) < 0 && errno == ESRCH;
		if (known->awaited && now_ns - known->exec_ns > EXEC_NS)
			give_up_on_exec(tasks, known);
	}
	vec_each(tid, &gone)
		end_thread(tasks, *tid, -1, now_ns);
	lanes_reclaim(&tasks->lanes);
	tasks->poll_ns = now_ns + POLL_NS;
}

/* The program of a process that runs without the library; otherwise NULL. */
static char *closed_program_of(int32_t pid)
{
	AUTO(mappings) mappings = { 0 };
	char path[32];

	error_free(proc_read_mappings(pid, &mappings));
	vec_each(mapping, &mappings)
		if (strstr(mapping->path, "/" JUMP_LIBRARY))
			return NULL;
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/exe", pid);
	return mappings.count ? realpath(path, NULL) : NULL;
}

/*
 * A bare system call, as Go makes, starts a child behind the wrappers' back. At the first look it
 * may be about to load the library.
 */
static void look_for_children(struct jump_tasks *tasks, uint64_t now_ns)
{
	AUTO(intmap) earlier = tasks->closed_children;
	AUTO(ids) children = { 0 };
	size_t position = 0;

	tasks->closed_children = (struct intmap){ 0 };
	for (const struct known *known; (known = intmap_next(&tasks->known, &position));)
		error_free(proc_add_children(known->pid, known->tid, &children));
	vec_each(pid, &children) {
		AUTO_FREE char *program =
			intmap_get(&tasks->known, (uint64_t)*pid) ? NULL : closed_program_of(*pid);

		if (program && intmap_get(&earlier, (uint64_t)*pid))
			warn_of_missed(tasks, program, "pid", *pid, CLOSED_PROGRAM);
		else if (program)
			error_free(intmap_put(&tasks->closed_children, (uint64_t)*pid, tasks));
	}
	tasks->children_ns = now_ns + CHILDREN_NS;
}

/* The next child of sdt that has ended; 0 if all run, and -1 if there is none. */
static int32_t ended_child(void)
{
	siginfo_t info = { 0 };

	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) < 0 ? -1 : info.si_pid;
}

/* A child of sdt that ends may leave orphans that have sent no note yet, so those are looked for.
 */
static void collect(struct jump_tasks *tasks)
{
	bool any_ended = tasks->launch->ended && !tasks->has_command_ended;
	int32_t child = ended_child();
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), ticks;
	int status;

	(void)!read(tasks->timer, &ticks, sizeof(ticks));
	take_notes(tasks, now_ns);
	if (any_ended)
		end_thread(tasks, tasks->launch->pid, 0, now_ns);
	tasks->has_command_ended = tasks->launch->ended;
	while (child > 0 && (child != tasks->launch->pid || tasks->launch->ended) &&
	       waitpid(child, &status, WNOHANG) == child) {
		end_thread(tasks, child, status, now_ns);
		any_ended = true;
		child = ended_child();
		now_ns = clock_ns(CLOCK_MONOTONIC);
		take_notes(tasks, now_ns);
	}
	tasks->events.troubles += any_ended && child >= 0;
	if (now_ns >= tasks->poll_ns)
		look_at_threads(tasks, now_ns);
	if (now_ns >= tasks->children_ns)
		look_for_children(tasks, now_ns);
}

static const struct task_event *peek(struct task_events *events, enum task_pass pass,
				     uint64_t until_ns)
{
	struct jump_tasks *tasks = own(events);
	struct queued *entry;

	if (pass == PASS_EARLY && !tasks->early && tasks->queued < QUEUED_MAX)
		collect(tasks);
	entry = pass == PASS_EARLY ? tasks->early : STAILQ_FIRST(&tasks->queue);
	if (!entry || entry->event.time_ns > until_ns ||
	    (pass == PASS_MERGE && entry == tasks->early))
		return NULL;
	return &entry->event;
}

static void pop(struct task_events *events, enum task_pass pass)
{
	struct jump_tasks *tasks = own(events);
	struct queued *entry = pass == PASS_EARLY ? tasks->early : STAILQ_FIRST(&tasks->queue);

	if (pass == PASS_EARLY) {
		if (entry->event.type == TASK_MAP)
			plans_answer(tasks->plans, &entry->note, &entry->file);
		tasks->early = STAILQ_NEXT(entry, link);
		return;
	}
	STAILQ_REMOVE_HEAD(&tasks->queue, link);
	tasks->queued--;
	free(entry);
}

static void poll_set(const struct task_events *events, struct pollfd *set)
{
	*set = (struct pollfd){ .fd = own(events)->timer, .events = POLLIN };
}

static uint64_t untold(struct task_events *events, uint32_t cpu)
{
	(void)cpu;
	return lanes_take_loss(own(events)->plans->state, LOST_NOTES).count;
}

static void close_tasks(struct task_events *events)
{
	struct jump_tasks *tasks = own(events);
	size_t position = 0;

	prctl(PR_SET_CHILD_SUBREAPER, 0);
	while (!STAILQ_EMPTY(&tasks->queue))
		pop(events, PASS_MERGE);
	for (struct known *known; (known = intmap_next(&tasks->known, &position)); free(known))
		free(known->awaited);
	intmap_release(&tasks->known);
	intmap_release(&tasks->closed_children);
	strmap_release(&tasks->warned);
	lanes_release(&tasks->lanes);
	fd_close(&tasks->timer);
	free(tasks);
}

struct sdt_error *jump_tasks_open(struct plans *plans, const struct launch *launch,
				  struct task_events **events)
{
	static const struct task_events_type type = { .peek = peek,
						      .pop = pop,
						      .poll_set = poll_set,
						      .untold = untold,
						      .close = close_tasks };
	const struct itimerspec period = { { 0, TICK_NS }, { 0, TICK_NS } };
	struct jump_tasks *tasks = calloc(1, sizeof(*tasks));

	TRY_ALLOC(tasks);
	*tasks = (struct jump_tasks){
		.events = { .type = &type, .poll_count = 1 },
		.plans = plans,
		.launch = launch,
		.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
	};
	STAILQ_INIT(&tasks->queue);
	*events = &tasks->events;
	if (timerfd_settime(tasks->timer, 0, &period, NULL) < 0 ||
	    prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return error_system(errno, "cannot watch the command's processes");
	take_exec(know(tasks, launch->pid, launch->pid), clock_ns(CLOCK_MONOTONIC), launch->path);
	return lanes_init(&tasks->lanes, plans->state, LANES_OF_NOTES,
			  &plans->lanes[LANES_OF_NOTES]);
}

struct sdt_error *jump_tasks_list(struct task_events *events, struct family *family)
{
	AUTO(ids) children = { 0 };
	AUTO(ids) pids = { 0 };

	family->count = 0;
	TRY(proc_list_processes(&pids));
	vec_each(pid, &pids) {
		struct proc_thread process;

		if (proc_thread_read(*pid, &process) && process.parent == getpid())
			TRY(vec_push(&children, *pid));
	}
	if (children.count)
		TRY(family_scan(&children, NULL, family));
	vec_each(member, family)
		TRY_ALLOC(know(own(events), member->pid, member->tid));
	return NULL;
}
