/* The calling thread gathers batches into row groups, a crew encodes them, and the calling thread writes them
 * in order. The crew works across files, so one file's last groups overlap with the next one's first. */
#include "io/parquet/writer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/crew.h"
#include "io/parquet/row_group.h"
#include "io/sorter.h"

/* A group ends with the batch that reaches either. */
enum { GROUP_ROWS = 64 << 10, GROUP_SIZE = 32 << 20 };

typedef struct {
    const char *path;
    FileLayout layout;
    int descriptor;
    int64_t size;
} File;

typedef struct {
    Task task;
    File *file;
    ChunkEncoder *encoders;
    RowGroup group; /* may be empty, where it ends the file */
    bool ends_file;
} Part;

typedef struct {
    Job *job;
    const Staging *staging;
    size_t memory;
    Crew *crew;
    ChunkEncoder *encoders; /* one per thread */
    File *files;
    Part *gathering;
    size_t backlog; /* bytes of the batches that the crew was given */
} Writer;

static bool fail_file(const Writer *writer, const File *file, Error *error) {
    return fail_errno(error, "cannot write %s/%s", writer->staging->destination, basename(file->path));
}

static bool append(const Writer *writer, File *file, const void *bytes, size_t size, Error *error) {
    for (size_t written = 0; written < size;) {
        const ssize_t count = write(file->descriptor, (const char *)bytes + written, size - written);
        if (count < 0 && errno != EINTR)
            return fail_file(writer, file, error);
        written += MAX(count, 0);
    }
    /* The disk starts now, so that little is left to wait for at the end. */
    sync_file_range(file->descriptor, file->size, (off_t)size, SYNC_FILE_RANGE_WRITE);
    file->size += (int64_t)size;
    return true;
}

static bool write_part(const Writer *writer, Part *part, Error *error) {
    File *file = part->file;
    RowGroup *group = &part->group;
    if (file->descriptor < 0) {
        file->descriptor = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file->descriptor < 0)
            return fail_file(writer, file, error);
        if (!append(writer, file, "PAR1", 4, error))
            return false;
    }
    if ((group->rows && !file_layout_add_group(&file->layout, file->size, group->rows,
                                               BUFFER_ITEMS(&group->chunks, Chunk), &group->survey, error)) ||
        (part->ends_file && !file_layout_write_footer(&file->layout, &group->bytes, error)) ||
        !append(writer, file, group->bytes.data, group->bytes.size, error))
        return false;
    if (!part->ends_file)
        return true;
    const int descriptor = file->descriptor;
    file->descriptor = -1;
    return close(descriptor) == 0 || fail_file(writer, file, error);
}

static bool encode_part(Task *task, int worker, Error *error) {
    Part *part = (Part *)task;
    return !part->group.rows ||
           row_group_encode(&part->group, &part->file->layout, &part->encoders[worker], error);
}

static void free_part(Task *task) {
    row_group_free(&((Part *)task)->group);
    free(task);
}

/* Writes the parts that are ready, and waits for more while the crew has too much, or with `all` anything. */
static bool write_ready(Writer *writer, bool all, Error *error) {
    while (crew_load(writer->crew)) {
        const bool must_wait = all || writer->backlog > writer->memory / 2 ||
                               crew_load(writer->crew) > (size_t)writer->job->threads + 1;
        Task *task;
        if (!crew_take(writer->crew, must_wait ? POLL_MILLISECONDS : 0, &task, error))
            return false;
        if (!task && !must_wait)
            return true;
        if (!task) {
            if (!job_poll(writer->job, error))
                return false;
            continue;
        }
        writer->backlog -= ((Part *)task)->group.size;
        const bool written = write_part(writer, (Part *)task, error);
        free_part(task);
        if (!written)
            return false;
    }
    return true;
}

/* Takes over the batch. A released one ends the file. */
static bool add_batch(Writer *writer, File *file, struct ArrowArray *batch, Error *error) {
    if (!writer->gathering && (writer->gathering = malloc(sizeof(Part))))
        *writer->gathering = (Part){
            .task = {.run = encode_part, .free = free_part}, .file = file, .encoders = writer->encoders};
    Part *part = writer->gathering;
    if (!part) {
        array_release(batch);
        return fail_memory(error);
    }
    part->ends_file = !batch->release;
    if (!part->ends_file && !row_group_add(&part->group, file->layout.table, batch, error))
        return false;
    if (part->ends_file || part->group.rows >= GROUP_ROWS ||
        part->group.size >= MIN(GROUP_SIZE, writer->memory / 8)) {
        writer->backlog += part->group.size;
        writer->gathering = NULL;
        crew_submit(writer->crew, &part->task);
    }
    return write_ready(writer, false, error);
}

static bool write_table(Writer *writer, size_t number, Error *error) {
    Job *job = writer->job;
    JobTable *table = &job->tables[number];
    File *file = &writer->files[number];
    if (!file_layout_init(&file->layout, table->table, error))
        return false;
    Sorter *sorter = NULL;
    if (job->options->sort && table->table->has_geometry &&
        !(sorter = sorter_fill(job, table, writer->memory, writer->staging->folder, error)))
        return false;
    bool written = true;
    for (bool more = true; written && more;) {
        struct ArrowArray batch = {0};
        written = sorter ? sorter_read(sorter, &batch, error) : job_read(job, table, &batch, error);
        more = batch.release != NULL;
        written = written && add_batch(writer, file, &batch, error);
    }
    sorter_free(sorter);
    return written;
}

static bool write_tables(Writer *writer, Error *error) {
    const Job *job = writer->job;
    for (size_t i = 0; i < job->table_count; i++)
        writer->files[i] = (File){.path = writer->staging->paths.items[i], .descriptor = -1};
    writer->crew = crew_start(job->threads, error);
    bool written = writer->crew != NULL;
    for (size_t i = 0; written && i < job->table_count; i++)
        written = write_table(writer, i, error);
    written = written && write_ready(writer, true, error);

    crew_stop(writer->crew);
    if (writer->gathering)
        free_part(&writer->gathering->task);
    for (int i = 0; i < job->threads; i++)
        chunk_encoder_free(&writer->encoders[i]);
    for (size_t i = 0; i < job->table_count; i++) {
        file_layout_free(&writer->files[i].layout);
        if (writer->files[i].descriptor >= 0)
            close(writer->files[i].descriptor);
    }
    return written;
}

bool parquet_write(Job *job, const Staging *staging, Error *error) {
    Writer writer = {.job = job,
                     .staging = staging,
                     .memory = job->options->sort ? job->memory / 2 : job->memory,
                     .encoders = calloc(job->threads, sizeof(ChunkEncoder)),
                     .files = calloc(job->table_count, sizeof(File))};
    const bool written = writer.encoders && writer.files ? write_tables(&writer, error) : fail_memory(error);
    free(writer.encoders);
    free(writer.files);
    return written;
}
