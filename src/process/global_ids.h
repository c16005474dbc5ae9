/*
 * Records and set_event_pid hold the ids of the first PID namespace, whichever one sdt runs in.
 * This finds that id for a living thread.
 */
#pragma once

#include "kernel/tracefs.h"

/* PROC_PID_INIT_INO: the inode number of /proc/self/ns/pid there. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

struct global_ids;

/* Gives NULL in the first PID namespace, where there is nothing to translate. */
struct sdt_error *global_ids_open(const struct tracefs *tracefs, struct global_ids **ids);
void global_ids_close(struct global_ids *ids);

/* 0 if the thread is gone. */
int32_t global_id_of(struct global_ids *ids, int32_t tid);
/* The other way, for a process. It asks each process in turn, and gives 0 if none has that id. */
int32_t local_pid_of(struct global_ids *ids, int32_t global_id);
