/* A value cannot exceed 1 GB, and is copied several times on its way, so a large body goes through a
 * temporary file instead. A worker's file has to outlive it: it lies in a set named after the leader, who
 * removes the set when the query ends, however it ends. A state that stays in its process, as the leader's or
 * a partition's does, has a set of its own with the same life, or without GROUP BY is not written at all. */
#include "postgres.h"

#include <fcntl.h>

#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/fileset.h"
#include "storage/proc.h"
#include "utils/wait_event.h"

#include "postgres/union/transfer.h"

enum { SETTLING_LIMIT = 2 * 1024 * 1024, LARGEST_IN_MEMORY = 16 * 1024 * 1024 };

/* The kernel takes several times as long over the 8 kB blocks of a BufFile. */
enum { FILE_BLOCK = 256 * 1024 };

static ExecutorStart_hook_type next_executor_start;
static bool files_expected;

static void name_leader_set(FileSet *set) {
    FileSetInit(set);
    set->creator_pid = MyProc->lockGroupLeader ? MyProc->lockGroupLeader->pid : MyProcPid;
    set->number = PG_UINT32_MAX; /* PostgreSQL's own stay below 2^31 */
}

static void name_file_set(FileSet *set, const PartialHeader *header) {
    name_leader_set(set);
    if (header->place == BODY_IN_LEADER_FILE)
        return;
    set->creator_pid = header->writer;
    set->number -= 1 + (uint32)header->where;
}

static char *file_name(const PartialHeader *header) {
    return psprintf("union.%d.%u", header->writer, (uint32)header->where);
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

/* A query that a function runs inside a worker has no shared area. */
static bool leaves_process(const EState *query) {
    return IsParallelWorker() && query->es_query_dsa;
}

typedef struct {
    PartialHeader header;
    const EState *query;
    StringInfoData bytes; /* of the body, less what is in the file */
    size_t limit;
    File file;
} Writer;

static void create_file(Writer *writer) {
    static uint32 files_written;
    PartialHeader *header = &writer->header;
    header->place = leaves_process(writer->query) ? BODY_IN_LEADER_FILE : BODY_IN_OWN_FILE;
    header->where = files_written++;
    FileSet set;
    name_file_set(&set, header);
    if (header->place == BODY_IN_OWN_FILE)
        remove_at_end(&set, writer->query);
    writer->file = FileSetCreate(&set, file_name(header));
    writer->limit = FILE_BLOCK;
}

static void flush(Writer *writer) {
    CHECK_FOR_INTERRUPTS();
    if (writer->header.place == BODY_FOLLOWS)
        create_file(writer);
    StringInfo bytes = &writer->bytes;
    if (bytes->len > 0 && FileWrite(writer->file, bytes->data, bytes->len, (off_t)writer->header.size,
                                    WAIT_EVENT_BUFFILE_WRITE) != bytes->len)
        ereport(ERROR, (errcode_for_file_access(),
                        errmsg("could not write to file \"%s\": %m", FilePathName(writer->file))));
    writer->header.size += bytes->len;
    resetStringInfo(bytes);
}

static void write_bytes(void *context, const void *bytes, size_t size) {
    Writer *writer = context;
    for (size_t part; size > 0; size -= part, bytes = (const char *)bytes + part) {
        if ((size_t)writer->bytes.len == writer->limit)
            flush(writer);
        part = Min(size, writer->limit - writer->bytes.len);
        appendBinaryStringInfo(&writer->bytes, bytes, (int)part);
    }
}

static void write_body(const UnionState *state, Writer *writer) {
    const PartialSink sink = {write_bytes, writer};
    Canceller *canceller = state_canceller(state);
    if ((writer->header.has_edges = canceller != NULL)) {
        /* It makes the body smaller, which counts where there are many. */
        if (canceller_memory(canceller) < SETTLING_LIMIT)
            (void)canceller_settle(canceller);
        if (partial_least_size(canceller) > writer->limit)
            create_file(writer);
        partial_write_edges(canceller, sink);
    }
    for (const Row *row = state->first; row; row = row->next, writer->header.row_count++)
        partial_write_row(VARDATA(&row->value), VARSIZE(&row->value) - VARHDRSZ, sink);
}

static bytea *pack(const Writer *writer, MemoryContext context) {
    const size_t size = VARHDRSZ + sizeof writer->header + writer->bytes.len;
    bytea *written = MemoryContextAlloc(context, size);
    SET_VARSIZE(written, size);
    memcpy(mempcpy(VARDATA(written), &writer->header, sizeof writer->header), writer->bytes.data,
           writer->bytes.len);
    return written;
}

bytea *transfer_write(UnionState *state, const AggState *node) {
    if (state->spilled) /* a hash aggregate that is read again */
        return state->spilled;
    Writer writer = {.header = {.writer = MyProcPid, .srid = state->srid, .is_pairwise = state->is_pairwise},
                     .query = node->ss.ps.state,
                     .limit = Min((size_t)work_mem * 1024, LARGEST_IN_MEMORY)};
    initStringInfo(&writer.bytes);
    /* Its one row is combined at once. Rows of groups may be sorted or stored, and read again. */
    if (state_canceller(state) && node->aggstrategy == AGG_PLAIN && !leaves_process(writer.query)) {
        writer.header.place = BODY_UNWRITTEN;
        writer.header.where = (uintptr_t)state;
        return pack(&writer, CurrentMemoryContext);
    }
    write_body(state, &writer);
    if (writer.header.place == BODY_FOLLOWS)
        return pack(&writer, CurrentMemoryContext);
    flush(&writer);
    FileClose(writer.file);
    state_empty(state); /* the leader is about to need that memory again */
    return state->spilled = pack(&writer, state->context);
}

typedef struct {
    PartialSource source;
    File file;
    off_t offset;
    char block[FILE_BLOCK];
} FileSource;

static void read_block(PartialSource *source) {
    CHECK_FOR_INTERRUPTS();
    FileSource *reader = (FileSource *)source;
    const int size = (int)Min(source->later, FILE_BLOCK);
    errno = ENODATA; /* a short read sets none */
    if (FileRead(reader->file, reader->block, size, reader->offset, WAIT_EVENT_BUFFILE_READ) != size)
        ereport(ERROR, (errcode_for_file_access(),
                        errmsg("could not read file \"%s\": %m", FilePathName(reader->file))));
    reader->offset += size;
    *source = (PartialSource){(const uint8 *)reader->block, size, source->later - size, read_block};
}

static void *allocate_row(void *value, size_t size) {
    return VARDATA(*(struct varlena **)value = union_new_value(size));
}

static void read_body(UnionState *state, Workspace *workspace, const PartialHeader *header,
                      PartialSource *source) {
    if (header->has_edges)
        state_add_edges(state, workspace, header->srid, source);
    for (uint64 i = 0; i < header->row_count; i++) {
        struct varlena *value;
        Error error;
        if (!partial_read_row(source, allocate_row, (void *)&value, &error))
            union_raise(&error);
        state_add(state, workspace, value);
        pfree(value);
    }
}

/* The file stays, since a plan can read the same partial state again. */
static void read_file(UnionState *state, Workspace *workspace, const PartialHeader *header) {
    FileSet set;
    name_file_set(&set, header);
    FileSource *reader = palloc(sizeof *reader);
    reader->source = (PartialSource){.later = header->size, .refill = read_block};
    reader->offset = 0;
    if ((reader->file = FileSetOpen(&set, file_name(header), O_RDONLY)) < 0)
        ereport(ERROR, (errcode_for_file_access(), errmsg("could not open the file of a partial union: %m")));
    read_body(state, workspace, header, &reader->source);
    FileClose(reader->file);
    pfree(reader);
}

UnionState *transfer_read(UnionState *state, MemoryContext context, Workspace *workspace,
                          const bytea *written) {
    PartialSource source = {(const uint8 *)VARDATA_ANY(written), VARSIZE_ANY_EXHDR(written)};
    PartialHeader header;
    Error error;
    if (!partial_read_header(&source, &header, &error))
        union_raise(&error);
    state = state ? state : state_create(context, header.is_pairwise);
    if (header.place == BODY_FOLLOWS)
        read_body(state, workspace, &header, &source);
    else if (header.place != BODY_UNWRITTEN)
        read_file(state, workspace, &header);
    else if (header.writer == MyProcPid)
        state_take(state, workspace, (UnionState *)(uintptr_t)header.where);
    else
        elog(ERROR, "the state of a partial union stayed in another process");
    return state;
}
