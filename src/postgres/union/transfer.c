/* A written state is a header and a body. A value cannot exceed 1 GB, and is copied several times on its
 * way, so a large body goes through a temporary file instead. A worker's file has to outlive it: it lies
 * in a set named after the leader, who removes the set when the query ends, however it ends. A state that
 * stays in its process, as the leader's or a partition's does, has a set of its own with the same life. */
#include "postgres.h"

#include <fcntl.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "storage/proc.h"

#include "postgres/union/transfer.h"

enum { SETTLING_LIMIT = 2 * 1024 * 1024, LARGEST_IN_MEMORY = 16 * 1024 * 1024 };

typedef struct {
    uint64 row_count;
    int32 srid;
    int32 file_owner, file_number; /* the writer's process, or 0 if the body follows */
    bool is_pairwise, has_edges, is_for_leader;
} Header;

static ExecutorStart_hook_type next_executor_start;
static bool files_expected;

static void name_leader_set(FileSet *set) {
    FileSetInit(set);
    set->creator_pid = MyProc->lockGroupLeader ? MyProc->lockGroupLeader->pid : MyProcPid;
    set->number = PG_UINT32_MAX; /* PostgreSQL's own stay below 2^31 */
}

static void name_file_set(FileSet *set, const Header *header) {
    name_leader_set(set);
    if (header->is_for_leader)
        return;
    set->creator_pid = header->file_owner;
    set->number -= 1 + header->file_number;
}

static char *file_name(const Header *header) {
    return psprintf("union.%d.%d", header->file_owner, header->file_number);
}

typedef struct {
    FileSet set;
    MemoryContextCallback callback;
} Cleanup;

static void remove_files(void *set) {
    FileSetDeleteAll(set);
}

static void remove_at_end(const FileSet *set, const EState *query) {
    Cleanup *cleanup = MemoryContextAlloc(query->es_query_cxt, sizeof *cleanup);
    cleanup->set = *set;
    cleanup->callback = (MemoryContextCallback){remove_files, &cleanup->set};
    MemoryContextRegisterResetCallback(query->es_query_cxt, &cleanup->callback);
}

static void start_executor(QueryDesc *query, int flags) {
    (next_executor_start ? next_executor_start : standard_ExecutorStart)(query, flags);
    if (!files_expected || !query->plannedstmt->parallelModeNeeded || IsInParallelMode())
        return;
    FileSet set;
    name_leader_set(&set);
    remove_at_end(&set, query->estate);
}

void transfer_install(void) {
    next_executor_start = ExecutorStart_hook;
    ExecutorStart_hook = start_executor;
}

void transfer_expect(void) {
    files_expected = true;
}

static void count_bytes(void *total, const void *bytes, size_t size) {
    (void)bytes;
    *(size_t *)total += size;
}

static void write_memory(void *next, const void *bytes, size_t size) {
    *(char **)next = mempcpy(*(char **)next, bytes, size);
}

static void write_file(void *file, const void *bytes, size_t size) {
    CHECK_FOR_INTERRUPTS();
    BufFileWrite(file, unconstify(void *, bytes), size);
}

static void write_body(const UnionState *state, Stream stream) {
    if (state_canceller(state))
        canceller_write(state_canceller(state), stream);
    for (const Row *row = state->first; row; row = row->next)
        stream.write(stream.context, &row->value, VARSIZE(&row->value));
}

static bytea *with_room_for_body(const Header *header, size_t size, MemoryContext context) {
    bytea *written = MemoryContextAlloc(context, VARHDRSZ + sizeof *header + size);
    SET_VARSIZE(written, VARHDRSZ + sizeof *header + size);
    memcpy(VARDATA(written), header, sizeof *header);
    return written;
}

/* The state gives up its memory, which the leader is about to need again. */
static void spill(UnionState *state, Header *header, const EState *query) {
    static int32 files_written;
    header->file_owner = MyProcPid;
    header->file_number = files_written++;
    /* A query that a function runs inside a worker has no shared area. */
    header->is_for_leader = IsParallelWorker() && query->es_query_dsa;
    FileSet set;
    name_file_set(&set, header);
    if (!header->is_for_leader)
        remove_at_end(&set, query);
    BufFile *file = BufFileCreateFileSet(&set, file_name(header));
    write_body(state, (Stream){.write = write_file, .context = file});
    BufFileClose(file);
    state->spilled = with_room_for_body(header, 0, state->context);
    state_empty(state);
}

bytea *transfer_write(UnionState *state, const EState *query) {
    if (state->spilled) /* a hash aggregate that is read again */
        return state->spilled;
    Header header;
    memset(&header, 0, sizeof header);
    header.srid = state->srid;
    header.is_pairwise = state->is_pairwise;
    header.has_edges = state_canceller(state) != NULL;
    for (const Row *row = state->first; row; row = row->next)
        header.row_count++;
    /* It makes the body smaller, which counts where there are many. */
    if (header.has_edges && canceller_memory(state_canceller(state)) < SETTLING_LIMIT)
        (void)canceller_settle(state_canceller(state));
    size_t size = 0;
    write_body(state, (Stream){.write = count_bytes, .context = &size});
    if (size > Min((size_t)work_mem * 1024, LARGEST_IN_MEMORY)) {
        spill(state, &header, query);
        return state->spilled;
    }
    bytea *written = with_room_for_body(&header, size, CurrentMemoryContext);
    char *next = VARDATA(written) + sizeof header;
    write_body(state, (Stream){.write = write_memory, .context = &next});
    return written;
}

typedef struct {
    const char *next, *end;
} Cursor;

static bool read_memory(void *context, void *bytes, size_t size) {
    Cursor *cursor = context;
    if (size > (size_t)(cursor->end - cursor->next))
        return false;
    memcpy(bytes, cursor->next, size);
    cursor->next += size;
    return true;
}

static bool read_file(void *file, void *bytes, size_t size) {
    CHECK_FOR_INTERRUPTS();
    return BufFileRead(file, bytes, size) == size;
}

static void read_exactly(Stream stream, void *bytes, size_t size) {
    if (!stream.read(stream.context, bytes, size))
        elog(ERROR, "the state of a partial union is cut short");
}

static void read_body(UnionState *state, Workspace *workspace, const Header *header, Stream stream) {
    if (header->has_edges)
        state_add_edges(state, workspace, header->srid, stream);
    for (uint64 i = 0; i < header->row_count; i++) {
        varattrib_4b word = {0};
        read_exactly(stream, &word, VARHDRSZ);
        size_t size = Max(VARSIZE(&word), VARHDRSZ);
        struct varlena *value = palloc(size);
        SET_VARSIZE(value, size);
        read_exactly(stream, VARDATA(value), size - VARHDRSZ);
        state_add(state, workspace, value);
        pfree(value);
    }
}

UnionState *transfer_read(UnionState *state, MemoryContext context, Workspace *workspace,
                          const bytea *written) {
    Cursor cursor = {VARDATA_ANY(written), VARDATA_ANY(written) + VARSIZE_ANY_EXHDR(written)};
    Stream memory = {.read = read_memory, .context = &cursor};
    Header header;
    read_exactly(memory, &header, sizeof header);
    state = state ? state : state_create(context, header.is_pairwise);
    if (!header.file_owner) {
        read_body(state, workspace, &header, memory);
        return state;
    }
    /* The file stays, since a plan can read the same partial state again. */
    FileSet set;
    name_file_set(&set, &header);
    BufFile *file = BufFileOpenFileSet(&set, file_name(&header), O_RDONLY, false);
    read_body(state, workspace, &header, (Stream){.read = read_file, .context = file});
    BufFileClose(file);
    return state;
}
