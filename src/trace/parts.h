/*
 * What becomes of earlier recordings under a trace's name. FILE is the newest part of a recording,
 * and FILE.1, FILE.2, ... came before it. The last recording is FILE.old with FILE.old.N, and those
 * before it are FILE.old-TIME with FILE.old-TIME.N.
 */
#pragma once

#include "base/notice.h"
#include "trace/destination.h"

#define PARTS_OLD ".old"

/* Changes nothing. Fails if a file that is neither a trace nor empty would be displaced, but for
 * FILE itself if the new recording `rotates`. */
struct sdt_error *parts_check(const struct destination *destination, bool rotates);
/*
 * Makes room for a new recording, and says what it did. FILE.old is dropped only if neither it nor
 * the new one `rotates`. Those before the last are removed, oldest part first, until all earlier
 * recordings fit in `keep_bytes`, unless that is 0.
 */
struct sdt_error *parts_retire(const struct destination *destination, bool rotates,
			       uint64_t keep_bytes, const struct notifier *notifier);
/*
 * For a disk that is full. Removes earlier recordings, oldest part first, until it has
 * `room_bytes`, but only while they and the running one take more than `keep_bytes`.
 */
struct sdt_error *parts_make_room(const struct destination *destination, uint64_t keep_bytes,
				  uint64_t room_bytes, const struct notifier *notifier);
