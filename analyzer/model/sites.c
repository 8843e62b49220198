#include "model/sites.h"

#include <inttypes.h>

struct sites *sites_create(const struct model *model)
{
    struct sites *sites = g_new0(struct sites, 1);
    sites->model = model;
    sites->all = g_ptr_array_new_with_free_func(g_free);
    sites->by_name = g_hash_table_new(NULL, NULL);
    sites->by_key = g_hash_table_new(NULL, NULL);
    return sites;
}

void sites_destroy(struct sites *sites)
{
    g_hash_table_unref(sites->by_key);
    g_hash_table_unref(sites->by_name);
    g_ptr_array_unref(sites->all);
    g_free(sites);
}

const struct site *sites_named(struct sites *sites, const struct name *name, evlog_text file, uint64_t line)
{
    struct site *site = g_hash_table_lookup(sites->by_name, name);
    if (!site) {
        site = g_new(struct site, 1);
        *site = (struct site){ .name = name, .plain = name, .index = sites->all->len };
        g_ptr_array_add(sites->all, site);
        g_hash_table_insert(sites->by_name, (void *)name, site);
    }
    if (!site->file && file.size > 0) {
        site->file = model_name(sites->model, file.data, file.size);
        site->line = line;
    }
    return site;
}

static void append(GString *string, evlog_text text)
{
    g_string_append_len(string, text.data, (gssize)text.size);
}

static bool is_in_word(char c)
{
    return g_ascii_isalnum(c) || c == '_';
}

static bool has_word(const char *text, evlog_text word)
{
    const size_t size = strlen(word.data);
    for (const char *at = text; size > 0 && (at = strstr(at, word.data)); at++)
        if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[size]))
            return true;
    return size == 0;
}

/* A runtime may have put the class, or the word "block", into the name already. */
static GString *spell(const struct evlog_symbol *symbol, enum site_role role)
{
    GString *text = g_string_new(NULL);
    if (role == SITE_LINE && symbol->file.size > 0) {
        append(text, symbol->file);
        g_string_append_printf(text, ":%" PRIu64, symbol->line);
        return text;
    }
    bool is_class = role == SITE_CLASS && symbol->name.data[0] != '<';
    if (role == SITE_BLOCK && !g_str_has_prefix(symbol->name.data, "block "))
        g_string_append(text, "block in ");
    if (is_class)
        g_string_append(text, "<class:");
    if (role != SITE_CLASS && !has_word(symbol->name.data, symbol->owner) &&
        !strpbrk(symbol->name.data, "#.")) {
        append(text, symbol->owner);
        g_string_append_c(text, '#');
    }
    append(text, symbol->name);
    if (is_class)
        g_string_append_c(text, '>');
    if (role == SITE_LINE && symbol->line > 0)
        g_string_append_printf(text, ":%" PRIu64, symbol->line);
    return text;
}

static const char *base_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static const struct name *name_in_file(const struct sites *sites, const struct name *plain, const char *path)
{
    g_autofree char *text = g_strdup_printf("%s (%s)", plain->text.data, base_name(path));
    return model_name(sites->model, text, strlen(text));
}

/* A name with no class, such as a static function's, may mean another function in each file. */
static const struct site *find_function(struct sites *sites, const struct name *plain,
                                        const struct evlog_symbol *symbol)
{
    struct site *first = (struct site *)sites_named(sites, plain, symbol->file, symbol->line);
    if (symbol->file.size == 0 || strpbrk(plain->text.data, "#.") ||
        strcmp(base_name(first->file->text.data), base_name(symbol->file.data)) == 0)
        return first;
    first->name = name_in_file(sites, plain, first->file->text.data);
    struct site *other = (struct site *)sites_named(sites, name_in_file(sites, plain, symbol->file.data),
                                                    symbol->file, symbol->line);
    other->plain = plain;
    return other;
}

const struct site *sites_fetch(struct sites *sites, uint64_t symbol, enum site_role role)
{
    uint64_t key = sites_key(symbol, role);
    const struct site *site = g_hash_table_lookup(sites->by_key, GSIZE_TO_POINTER(key));
    if (!site) {
        const struct evlog_symbol *defined = evlog_symbol(sites->model->reader, symbol);
        struct evlog_symbol undefined = { .owner.data = "" };
        if (!defined)
            undefined.name = model_local_id(sites->model, symbol)
                                 ? model_symbol_name(sites->model, symbol)->text
                                 : (evlog_text){ "(unknown)", strlen("(unknown)"), false };
        defined = defined ? defined : &undefined;
        g_autoptr(GString) text = spell(defined, role);
        const struct name *name = model_name(sites->model, text->str, text->len);
        site = role == SITE_METHOD ? find_function(sites, name, defined)
                                   : sites_named(sites, name, defined->file, defined->line);
        g_hash_table_insert(sites->by_key, GSIZE_TO_POINTER(key), (void *)site);
    }
    sites->cache[sites_slot(key)] = (struct site_slot){ key, site };
    return site;
}
