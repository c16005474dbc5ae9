/* How sdt takes the signals that would end it. */
#pragma once

#include "record/recording.h"

/* What the handlers have seen. */
struct interruption *signals_interruption(void);

/*
 * From now on, each of them ends the recording in good order. Call it after forking the command,
 * which so keeps what it inherited.
 */
void signals_catch(void);

/*
 * A stalled reader can keep sdt from obeying a signal or -d. After this, sdt gives up in that case,
 * with `status` unless there was a signal. `duration_ns` is that of -d, or 0.
 */
void signals_watch_for_stall(uint64_t duration_ns, int status);
/* Says that the output is moving. Once the probes are disarmed, -d is obeyed. */
void signals_note_progress(bool armed);
void signals_stop_watching(void);

/*
 * For a command that reads a trace from a pipe: Ctrl-C also reaches the recorder at the other end,
 * which then finishes the trace. So the first is passed over, and only a second ends the reader.
 */
void signals_outlast_writer(void);
