/*
 * Events of a lease that are armed through perf, and never enabled in its instance.
 *
 * Before an event of several sites is deleted, sdt must know that no other perf user holds it, and
 * only an attempt to arm it can tell (see teardown.c). If that worked, it would plant breakpoints
 * in every process of the binary for a moment. So the first site of each event lies past the end
 * of an empty file, the latch. The kernel gives up there, unless the event is armed already. The
 * engine also uses the latch to disarm many processes quickly.
 */
#pragma once

#include "reconcile/lease/lease.h"

struct sdt_error *latch_new(int *latch);
/* An event that nobody holds can be armed only while the latch is open. */
struct sdt_error *latch_set_open(int latch, bool is_open);
/* True if the event has a closed latch and nobody holds it. Then nobody can arm it any more. */
bool latch_shows_unused(const struct tracefs *tracefs, const struct uprobe_event *event);

/*
 * Like lease_provide(), but always in new events without fields. The sites of one event are in one
 * binary, and differ in their binding's number: their address & SITE_ADDRESS_MASK.
 */
struct sdt_error *lease_provide_for_perf(struct lease *lease, int latch,
					 const struct site_request *requests, size_t count,
					 struct site_binding *bindings);
