/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rocket

#if !defined(ROCKET_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define ROCKET_TRACE_H

#include <linux/tracepoint.h>

/* Command words have been checked and copied to this address. */
TRACE_EVENT(rocket_check,
	    TP_PROTO(u64 client, u32 tasks, u64 address, u64 bytes),
	    TP_ARGS(client, tasks, address, bytes),
	    TP_STRUCT__entry(__field(u64, client)
			     __field(u32, tasks)
			     __field(u64, address)
			     __field(u64, bytes)),
	    TP_fast_assign(__entry->client = client;
			   __entry->tasks = tasks;
			   __entry->address = address;
			   __entry->bytes = bytes;),
	    TP_printk("client=%llu tasks=%u address=%#llx bytes=%llu",
		      __entry->client, __entry->tasks, __entry->address,
		      __entry->bytes)
);

/* A job has joined its queue. */
TRACE_EVENT(rocket_job_queue,
	    TP_PROTO(u64 client, u64 job, u32 queue, u32 tasks, u32 windows),
	    TP_ARGS(client, job, queue, tasks, windows),
	    TP_STRUCT__entry(__field(u64, client)
			     __field(u64, job)
			     __field(u32, queue)
			     __field(u32, tasks)
			     __field(u32, windows)),
	    TP_fast_assign(__entry->client = client;
			   __entry->job = job;
			   __entry->queue = queue;
			   __entry->tasks = tasks;
			   __entry->windows = windows;),
	    TP_printk("client=%llu job=%llu queue=%u tasks=%u windows=%#x",
		      __entry->client, __entry->job, __entry->queue,
		      __entry->tasks, __entry->windows)
);

/* A job starts on a core that is powered and attached. */
TRACE_EVENT(rocket_job_start,
	    TP_PROTO(u64 client, u64 job, u32 core),
	    TP_ARGS(client, job, core),
	    TP_STRUCT__entry(__field(u64, client)
			     __field(u64, job)
			     __field(u32, core)),
	    TP_fast_assign(__entry->client = client;
			   __entry->job = job;
			   __entry->core = core;),
	    TP_printk("client=%llu job=%llu core=%u",
		      __entry->client, __entry->job, __entry->core)
);

/* A job's last kick has ended. */
TRACE_EVENT(rocket_job_end,
	    TP_PROTO(u64 client, u64 job, u32 core, u32 status, u32 tasks_done, u64 ns),
	    TP_ARGS(client, job, core, status, tasks_done, ns),
	    TP_STRUCT__entry(__field(u64, client)
			     __field(u64, job)
			     __field(u32, core)
			     __field(u32, status)
			     __field(u32, tasks_done)
			     __field(u64, ns)),
	    TP_fast_assign(__entry->client = client;
			   __entry->job = job;
			   __entry->core = core;
			   __entry->status = status;
			   __entry->tasks_done = tasks_done;
			   __entry->ns = ns;),
	    TP_printk("client=%llu job=%llu core=%u status=%u tasks_done=%u ns=%llu",
		      __entry->client, __entry->job, __entry->core,
		      __entry->status, __entry->tasks_done, __entry->ns)
);

/* A core is about to be reset. */
TRACE_EVENT(rocket_reset,
	    TP_PROTO(u32 core),
	    TP_ARGS(core),
	    TP_STRUCT__entry(__field(u32, core)),
	    TP_fast_assign(__entry->core = core;),
	    TP_printk("core=%u", __entry->core)
);

/* A power cycle was attempted on a mask of cores. */
TRACE_EVENT(rocket_power_cycle,
	    TP_PROTO(u32 cores, bool went_off),
	    TP_ARGS(cores, went_off),
	    TP_STRUCT__entry(__field(u32, cores)
			     __field(bool, went_off)),
	    TP_fast_assign(__entry->cores = cores;
			   __entry->went_off = went_off;),
	    TP_printk("cores=%#x went_off=%d", __entry->cores, __entry->went_off)
);

/* One physically contiguous part of a buffer is about to be synced. */
TRACE_EVENT(rocket_cache_sync,
	    TP_PROTO(u64 offset, u64 address, u64 bytes, bool to_cpu),
	    TP_ARGS(offset, address, bytes, to_cpu),
	    TP_STRUCT__entry(__field(u64, offset)
			     __field(u64, address)
			     __field(u64, bytes)
			     __field(bool, to_cpu)),
	    TP_fast_assign(__entry->offset = offset;
			   __entry->address = address;
			   __entry->bytes = bytes;
			   __entry->to_cpu = to_cpu;),
	    TP_printk("offset=%llu address=%#llx bytes=%llu to_cpu=%d",
		      __entry->offset, __entry->address, __entry->bytes,
		      __entry->to_cpu)
);

/* The clock or the rail may have changed. */
TRACE_EVENT(rocket_clock,
	    TP_PROTO(u64 hz, int uv, bool may_overlap),
	    TP_ARGS(hz, uv, may_overlap),
	    TP_STRUCT__entry(__field(u64, hz)
			     __field(int, uv)
			     __field(bool, may_overlap)),
	    TP_fast_assign(__entry->hz = hz;
			   __entry->uv = uv;
			   __entry->may_overlap = may_overlap;),
	    TP_printk("hz=%llu uv=%d may_overlap=%d",
		      __entry->hz, __entry->uv, __entry->may_overlap)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE rocket_trace
#include <trace/define_trace.h>
