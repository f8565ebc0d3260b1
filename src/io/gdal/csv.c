#include "io/gdal/csv.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "io/gdal/file.h"

enum { BLOCK_SIZE = 1 << 20, FIRST_TO_KEEP_QUOTES = 3110000 };

typedef struct {
    char separator;
    bool keeps_quotes; /* whether this GDAL takes a quote inside a field for text */
    enum { AT_START, PLAIN, QUOTED, AFTER_QUOTE } state;
    int field, columns;
    int64_t line;
} Scan;

/* GDAL does not tell which separator it chose, but only that one gives its number of columns. */
static char find_separator(const char *header, int columns) {
    for (const char *separator = ",;\t| "; *separator; separator++) {
        int count = 1;
        bool quoted = false;
        for (const char *at = header; *at && (quoted || (*at != '\n' && *at != '\r')); at++) {
            quoted ^= *at == '"';
            count += !quoted && *at == *separator;
        }
        if (count == columns)
            return *separator;
    }
    return '\0';
}

static inline bool scan_byte(Scan *scan, char byte, char next, Error *error) {
    const bool ends_line = byte == '\n' || (byte == '\r' && next != '\n');
    if (!byte)
        return fail(error, EBADMSG, "it holds a NUL");
    if (scan->field >= scan->columns &&
        (scan->state == QUOTED ? byte != '"' : byte != scan->separator && !strchr("\" \r\n", byte)))
        return fail(error, EBADMSG,
                    "it has more fields than the %d of the first line, which must name the columns; "
                    "a field that holds a '%c' needs double quotes around it",
                    scan->columns, scan->separator);
    if (scan->state == QUOTED) {
        scan->state = byte == '"' ? AFTER_QUOTE : QUOTED;
    } else if (byte == scan->separator || byte == '\n' || byte == '\r') {
        scan->field = byte == scan->separator ? scan->field + 1 : 0;
        scan->state = AT_START;
    } else if (byte == '"' && scan->state != PLAIN) {
        scan->state = QUOTED;
    } else if (byte == '"' && !scan->keeps_quotes) {
        return fail(error, EBADMSG,
                    "a field holds a double quote; put the field in quotes, and double that one");
    } else if (byte != ' ' || scan->keeps_quotes) {
        scan->state = PLAIN;
    }
    scan->line += ends_line;
    return true;
}

static bool scan_file(Layer *layer, void *file, char *block, Scan *scan, Error *error) {
    for (size_t size = BLOCK_SIZE; size == BLOCK_SIZE;) {
        if (!vsi_read(file, block, &size, error) || !layer_poll(layer, error))
            return false;
        block[size] = '\0';
        size_t at = 0;
        if (!scan->separator) {
            at = strncmp(block, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
            if (!(scan->separator = find_separator(block + strspn(block, "\r\n"), scan->columns)))
                return fail(error, EBADMSG, "its first line is not a list of %d names", scan->columns);
        }
        const char marks[] = {'"', '\n', '\r', scan->separator, '\0'};
        for (; at < size; at++) {
            if (!scan_byte(scan, block[at], block[at + 1], error))
                return fail_context(error, "line %" PRId64, scan->line);
            if (scan->state == PLAIN || (scan->state == QUOTED && block[at] != '"'))
                at += strcspn(block + at + 1, marks);
        }
    }
    return scan->state != QUOTED ||
           fail(error, EBADMSG, "a double quote is not closed, or the file is cut short");
}

/* GDAL calls a column without a name field_N. */
static bool has_title(OGRFeatureDefnH definition, int columns) {
    for (int i = 0; i < columns; i++) {
        const char *name = gdal.OGR_Fld_GetNameRef(gdal.OGR_FD_GetFieldDefn(definition, i));
        if (!i && strncmp(name, "sep=", 4) == 0)
            return true;
        if ((strncmp(name, "field_", 6) == 0) != (i > 0))
            return false;
    }
    return columns > 2;
}

bool csv_check_file(Layer *layer, const char *path, OGRFeatureDefnH definition, Error *error) {
    Scan scan = {.keeps_quotes =
                     strtol(gdal.GDALVersionInfo("VERSION_NUM"), NULL, 10) >= FIRST_TO_KEEP_QUOTES,
                 .columns = gdal.OGR_FD_GetFieldCount(definition),
                 .line = 1};
    if (has_title(definition, scan.columns))
        return fail(error, EBADMSG, "its first line looks like a title; that line must name the columns");
    struct stat status;
    const bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    char *name = is_folder ? text_format("%s/%s.csv", path, layer->name) : strdup(path);
    if (!name)
        return fail_memory(error);
    void *file = vsi_open(name, error);
    free(name);
    char *block = malloc(BLOCK_SIZE + 1);
    const bool sound = file && (block || fail_memory(error)) && scan_file(layer, file, block, &scan, error);
    free(block);
    vsi_close(file);
    return sound;
}

bool csv_check_no_geometry(OGRFeatureH feature, OGRFeatureDefnH definition, Error *error) {
    const int column = gdal.OGR_FD_GetFieldIndex(definition, "WKT");
    const char *text = column < 0 ? "" : gdal.OGR_F_GetFieldAsString(feature, column);
    text += strspn(text, " ");
    return !*text || strcasecmp(text, "NULL") == 0 || strcmp(text, "NA") == 0 ||
           fail(error, EBADMSG, "'%.60s' in the column WKT is not a geometry", text);
}
