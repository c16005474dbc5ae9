/*
 * The engine for launched commands that needs neither a trap nor root. A library in the command
 * turns each site into a jump to a stub, which writes the hit into memory that it shares with sdt.
 */
#pragma once

#include "engine/engine.h"

/* It fails to open, and says why, where the build or the installation lacks what it needs. */
extern const struct engine_type jump_engine;
