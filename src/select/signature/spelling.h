/* Finds the misspelt names of probes and arguments in the user's signature files. */
#pragma once

#include "select/signature/signature.h"
#include "select/spec/nearest.h"

/*
 * `probes` are all that the binaries have, and `arguments` those of the sites that are wanted.
 * One file serves several versions of a program, so a name that nothing has is no mistake by
 * itself. It is one if it is a slip of the finger away from a name that is there.
 */
struct sdt_error *signatures_check_spelling(const struct signatures *signatures,
					    const struct probe_names *probes,
					    const struct strings *arguments);
