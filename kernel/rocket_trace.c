// SPDX-License-Identifier: GPL-2.0-only
/* Instantiates the tracepoints. */

#define CREATE_TRACE_POINTS
#include "rocket_trace.h"
