/* What cannot wait for the merge: arming the binaries that turn up while recording. */
#pragma once

#include "record/sites.h"
#include "record/target.h"

struct follower;

/* All must outlive it. It notes the binaries of the sites so far. */
struct sdt_error *follower_new(struct search *search, struct sites *sites, struct target *target,
			       const struct notifier *notifier, struct follower **follower);
void follower_free(struct follower *follower);
DEFINE_AUTO_PTR(follower, follower_free)

/* Whether it needs each task event at once. */
bool follower_is_urgent(const struct follower *follower);
/* Notes which processes of the target have an armed binary mapped already. */
struct sdt_error *follower_scan(struct follower *follower, const struct family *family);
/* Lets the command exec. */
struct sdt_error *follower_launch(struct follower *follower);

/* Reads the task events up to that time, and says whether there were any. */
struct sdt_error *follower_read(struct follower *follower, uint64_t until_ns, bool *any);
/* Whether it must be called again in a moment, with or without an event. */
bool follower_is_waiting(const struct follower *follower);
/* Readable when an armed file was touched, and follower_read() should look. */
int follower_descriptor(const struct follower *follower);
/* Looks at every armed file. Call it now and then: the kernel does not tell of all changes. */
struct sdt_error *follower_check_files(struct follower *follower);
/* After process events were lost: takes up what these processes have loaded meanwhile. */
struct sdt_error *follower_rescan(struct follower *follower, const struct family *family);

/* Arms nothing more, and finishes what it has begun. */
struct sdt_error *follower_stop(struct follower *follower);
/* Warns of hits that were missed. */
void follower_report(const struct follower *follower);
/* Whether binaries were armed, and no process of the target is known to have mapped one. */
bool follower_saw_no_use(const struct follower *follower);
