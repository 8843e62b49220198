#include "gate/baseline.h"

#include "gate/textfile.h"
#include "render/json.h"

#include <jansson.h>
#include <math.h>

#define VERSION_KEY "evtrace_baseline"

enum {
    VERSION = 1,
    SNIFF_SIZE = 1 << 20,
    MAX_RUNS = 1 << 20
};

static const char *const sections[SUBJECT_LIMIT] = { "metrics", "threads", "spans" };

bool baseline_is_one(const char *path)
{
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rb") : NULL;
    if (!file)
        return false;
    g_autofree char *start = g_malloc(SNIFF_SIZE + 1);
    start[fread(start, 1, SNIFF_SIZE, file)] = '\0';
    fclose(file);
    /* A log may hold the same word, but never as a key. */
    const char *key = strstr(start, "\"" VERSION_KEY "\"");
    const char *after = key ? key + sizeof VERSION_KEY + 1 : "";
    return after[strspn(after, " \t\r\n")] == ':';
}

/* A metric that this version does not know is skipped. */
static bool read_metrics(struct runs *runs, json_t *metrics, enum subject subject, const char *name,
                         size_t count, const char *path)
{
    const char *key = NULL;
    json_t *values = NULL;
    if (!json_is_object(metrics))
        return !complain("%s: '%s' must be an object of metrics", path, *name ? name : sections[subject]);
    json_object_foreach(metrics, key, values)
    {
        const struct metric *metric = catalogue_find(key);
        if (!metric || metric->subject != subject)
            continue;
        if (json_array_size(values) == 0 || json_array_size(values) > count)
            return !complain("%s: %s must be a list with at most one number for each run", path, key);
        for (size_t i = 0; i < json_array_size(values); i++) {
            const json_t *value = json_array_get(values, i);
            if (!json_is_number(value) || json_number_value(value) < 0 || json_number_value(value) > 0x1p62)
                return !complain("%s: value %zu of %s is not a number from 0 to 2^62", path, i + 1, key);
            runs_add_value(runs, metric, name, json_number_value(value));
        }
    }
    return true;
}

static bool read_sections(struct runs *runs, json_t *root, const char *path)
{
    double count = json_number_value(json_object_get(root, "runs"));
    const char *selection = json_string_value(json_object_get(root, "selection"));
    if (json_number_value(json_object_get(root, VERSION_KEY)) != VERSION)
        return !complain("%s is not a baseline of version %d; save it again", path, VERSION);
    if (count < 1 || count > MAX_RUNS || count != floor(count))
        return !complain("%s: 'runs' must be the number of runs", path);
    if (strcmp(selection ? selection : "", runs->selection) != 0)
        return !complain("%s was saved with %s; compare with the same", path,
                         selection && *selection ? selection : "no --from, --to, --cap or --thread");
    if (!read_metrics(runs, json_object_get(root, sections[SUBJECT_RUN]), SUBJECT_RUN, "", (size_t)count,
                      path))
        return false;
    for (enum subject subject = SUBJECT_LABEL; subject < SUBJECT_LIMIT; subject++) {
        const char *name = NULL;
        json_t *metrics = NULL;
        json_t *section = json_object_get(root, sections[subject]);
        if (section && !json_is_object(section))
            return !complain("%s: '%s' must be an object", path, sections[subject]);
        json_object_foreach(section, name, metrics)
        {
            if (!read_metrics(runs, metrics, subject, name, (size_t)count, path))
                return false;
        }
    }
    runs->count += (size_t)count;
    return true;
}

bool baseline_read(struct runs *runs, const char *path)
{
    g_autofree char *text = textfile_read(path);
    if (!text)
        return false;
    json_error_t error;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    bool is_read =
        root ? read_sections(runs, root, path) : !complain("%s:%d: %s", path, error.line, error.text);
    json_decref(root);
    return is_read;
}

static void put_string(FILE *out, const char *string)
{
    json_value(&(struct json){ .out = out }, NULL, value_string(string));
}

static void write_metrics(FILE *out, const struct runs *runs, enum subject subject, const char *name,
                          int indent)
{
    const char *comma = "";
    fputc('{', out);
    for (const struct metric *metric = catalogue(); metric->spec; metric++) {
        const struct trend *trend = metric->subject == subject ? runs_find(runs, metric, name) : NULL;
        if (!trend)
            continue;
        fprintf(out, "%s\n%*s\"%s\": [", comma, indent + 2, "", metric->spec->name);
        for (guint i = 0; i < trend->values->len; i++) {
            double value = g_array_index(trend->values, double, i);
            fprintf(out, value == floor(value) ? "%s%.0f" : "%s%.12g", i ? ", " : "", value);
        }
        fputc(']', out);
        comma = ",";
    }
    fprintf(out, "\n%*s}", indent, "");
}

static void write_names(FILE *out, const struct runs *runs, enum subject subject)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < runs->trends->len; i++) {
        const struct trend *trend = runs->trends->pdata[i];
        if (trend->metric->subject == subject)
            g_hash_table_add(seen, trend->name);
    }
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(seen), (GCompareFunc)strcmp);
    fprintf(out, ",\n  \"%s\": {", sections[subject]);
    for (const GList *name = names; name; name = name->next) {
        fputs(name->prev ? ",\n    " : "\n    ", out);
        put_string(out, name->data);
        fputs(": ", out);
        write_metrics(out, runs, subject, name->data, 4);
    }
    fputs("\n  }", out);
}

void baseline_write(FILE *out, const struct runs *runs)
{
    fprintf(out, "{\n  \"" VERSION_KEY "\": %d,\n  \"runs\": %zu,\n  \"selection\": ", VERSION, runs->count);
    put_string(out, runs->selection);
    fprintf(out, ",\n  \"%s\": ", sections[SUBJECT_RUN]);
    write_metrics(out, runs, SUBJECT_RUN, "", 2);
    write_names(out, runs, SUBJECT_LABEL);
    write_names(out, runs, SUBJECT_SPAN);
    fputs("\n}\n", out);
}
