#include <fcntl.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/escape.h"
#include "base/io.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/output.h"
#include "engine/check.h"
#include "reconcile/inventory.h"
#include "reconcile/selftest.h"

#define SMALL_FILE_LIMIT (64 * KIB)

struct visit {
	struct tracefs *tracefs; /* once it could be opened */
	struct buf finding;	 /* of a check that passed */
};

static void visit_release(struct visit *visit)
{
	tracefs_close(visit->tracefs);
	buf_release(&visit->finding);
}

/* False if it cannot be read. */
static bool read_small(const char *path, struct buf *text)
{
	AUTO_PTR(sdt_error) error = io_read_file(AT_FDCWD, path, SMALL_FILE_LIMIT, text);

	return !error;
}

/* What any user can see. Whether uprobes work shows once tracefs is open. */
static struct sdt_error *check_kernel(struct visit *visit)
{
	const char *sources = "/sys/bus/event_source/devices";
	AUTO(buf) filesystems = { 0 };
	struct utsname system = { 0 };

	uname(&system);
	if (read_small("/proc/filesystems", &filesystems) &&
	    !strstr(buf_text(&filesystems), "\ttracefs\n"))
		return error_hint(
			error_new(ERROR_FAILED, "Linux %s has no tracefs", system.release),
			"use a kernel built with CONFIG_UPROBE_EVENTS=y");
	if (access(sources, F_OK) == 0 && access("/sys/bus/event_source/devices/uprobe", F_OK) < 0)
		return error_hint(
			error_new(ERROR_FAILED, "Linux %s has no uprobes", system.release),
			"use a kernel built with CONFIG_UPROBE_EVENTS=y");
	buf_printf(&visit->finding, "Linux %s on %s", system.release, system.machine);
	return NULL;
}

static struct sdt_error *check_privileges(struct visit *visit)
{
	if (geteuid() != 0)
		return error_hint(error_new(ERROR_FAILED, "not root"),
				  "recording a running process, and managing probes, need sudo");
	buf_puts(&visit->finding, "root");
	return NULL;
}

static struct sdt_error *check_lockdown(struct visit *visit)
{
	AUTO(buf) modes = { 0 };

	if (!read_small("/sys/kernel/security/lockdown", &modes))
		buf_puts(&visit->finding, "none reported");
	else if (strstr(buf_text(&modes), "[confidentiality]"))
		return error_hint(error_new(ERROR_FAILED, "confidentiality, which forbids tracing"),
				  "boot with lockdown=integrity or lockdown=none");
	else if (strstr(buf_text(&modes), "[integrity]"))
		buf_puts(&visit->finding, "integrity, which allows uprobes");
	else
		buf_puts(&visit->finding, "none");
	return NULL;
}

static struct sdt_error *check_tracefs(struct visit *visit)
{
	TRY(tracefs_open(&visit->tracefs));
	buf_puts(&visit->finding, tracefs_is_private(visit->tracefs)
					  ? "mounted for sdt alone, with uprobe events"
					  : "mounted, with uprobe events");
	return NULL;
}

static struct sdt_error *check_leftovers(struct visit *visit)
{
	AUTO(inventory) inventory = { 0 };
	size_t orphans;

	TRY(inventory_take(visit->tracefs, &inventory));
	orphans = inventory_count_orphans(&inventory);
	if (orphans)
		return error_hint(error_new(ERROR_FAILED,
					    "%zu dead recorder%s left probes or an instance",
					    orphans, plural(orphans)),
				  "run 'sdt cleanup'");
	buf_puts(&visit->finding, "none");
	return NULL;
}

static struct sdt_error *check_probe(struct visit *visit)
{
	TRY(selftest_run(visit->tracefs));
	buf_puts(&visit->finding, "sdt:doctor fired, and its argument arrived");
	return NULL;
}

static struct sdt_error *check_bpf(struct visit *visit)
{
	bool spares_others = false;

	TRY(bpf_engine_check(&spares_others));
	buf_printf(&visit->finding, "the BPF engine loads, %s",
		   spares_others ? "and can arm a target alone"
				 : "but before Linux 6.12 it arms whole files");
	return NULL;
}

static struct sdt_error *check_jump(struct visit *visit)
{
	TRY(jump_engine_check());
	buf_puts(&visit->finding, "the jump engine can record '-- COMMAND', also without root");
	return NULL;
}

static const struct check {
	const char *name;
	struct sdt_error *(*run)(struct visit *visit);
	bool needs_tracefs;
	bool only_warns; /* recording works all the same */
	bool continues;	 /* if it passes, its finding is a second line of the check before it */
} checks[] = {
	{ .name = "kernel", .run = check_kernel },
	{ .name = "privileges", .run = check_privileges },
	{ .name = "lockdown", .run = check_lockdown },
	{ .name = "tracefs", .run = check_tracefs },
	{ .name = "leftovers", .run = check_leftovers, .needs_tracefs = true, .only_warns = true },
	{ .name = "probe", .run = check_probe, .needs_tracefs = true },
	{ .name = "bpf",
	  .run = check_bpf,
	  .needs_tracefs = true,
	  .only_warns = true,
	  .continues = true },
	{ .name = "jump", .run = check_jump, .only_warns = true },
};

static struct sdt_error *print_line(const char *verdict, const char *name, const char *text)
{
	AUTO(buf) line = { 0 };

	buf_printf(&line, "%-8s %-11s ", verdict, name);
	escape_terminal(&line, text, strlen(text));
	buf_putc(&line, '\n');
	return output_write(&line);
}

static struct sdt_error *examine(struct visit *visit, const struct check *check, size_t *failures)
{
	AUTO_PTR(sdt_error) problem = NULL;

	if (check->needs_tracefs && !visit->tracefs)
		return print_line("skipped", check->name, "needs tracefs");
	visit->finding.size = 0;
	problem = check->run(visit);
	if (!problem && check->continues)
		return print_line("", "", buf_text(&visit->finding));
	if (!problem)
		return print_line("ok", check->name, buf_text(&visit->finding));
	*failures += !check->only_warns;
	TRY(print_line(check->only_warns ? "warning" : "FAILED", check->name, problem->message));
	return problem->hint ? print_line("", "", problem->hint) : NULL;
}

static struct sdt_error *run_checks(const struct command *command, int argc, char **argv)
{
	AUTO(visit) visit = { 0 };
	size_t failures = 0;

	TRY(command_parse(command, argc, argv, NULL, NULL, 0, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		TRY(examine(&visit, &checks[i], &failures));
	if (failures)
		return error_new(ERROR_FAILED, "%zu check%s failed", failures, plural(failures));
	return NULL;
}

static int run(const struct command *command, int argc, char **argv)
{
	return command_status(command, run_checks(command, argc, argv));
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check that this machine can record probes",
	.synopsis = "",
	.description = "Check the kernel, privileges, lockdown, tracefs and what dead recorders\n"
		       "left, and give the remedy for each problem. Then arm a probe in sdt\n"
		       "itself, fire it and check the value of its argument, and load the BPF\n"
		       "engine's program. Last, say whether the jump engine, which needs none of\n"
		       "that, can run.\n"
		       "\n"
		       "The exit status is 1 if a check failed. Leftovers and a missing BPF or\n"
		       "jump engine are only warnings.\n",
	.examples = "sudo sdt doctor\n",
	.run = run,
};
