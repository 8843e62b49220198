#include "record/program.h"

#include "evtrace_events.h"

#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MAX_INTERPRETERS = 4,
    MAX_FIRST_LINE = 256
};

struct bytes {
    const char *data;
    size_t size;
};

/* Empty unless it lies within the whole. */
static struct bytes part_of(struct bytes whole, uint64_t offset, uint64_t size)
{
    bool fits = offset <= whole.size && size <= whole.size - offset;
    return fits ? (struct bytes){ whole.data + offset, size } : (struct bytes){ "", 0 };
}

static bool read_part(struct bytes whole, uint64_t offset, void *out, size_t size)
{
    struct bytes part = part_of(whole, offset, size);
    memcpy(out, part.data, part.size);
    return part.size == size;
}

static bool contains(struct bytes bytes, const char *text)
{
    return memmem(bytes.data, bytes.size, text, strlen(text) + 1) != NULL;
}

/* The names of the libraries and functions that it imports. */
static struct bytes imported_names(struct bytes file, const ElfW(Ehdr) * header)
{
    ElfW(Shdr) section;
    for (size_t i = 0; i < header->e_shnum; i++)
        if (read_part(file, header->e_shoff + i * sizeof section, &section, sizeof section) &&
            section.sh_type == SHT_DYNSYM &&
            read_part(file, header->e_shoff + section.sh_link * sizeof section, &section, sizeof section))
            return part_of(file, section.sh_offset, section.sh_size);
    return (struct bytes){ "", 0 };
}

static bool may_start_others(struct bytes imports)
{
    static const char *const names[] = { "fork",  "execl",       "execle",       "execlp",
                                         "execv", "execve",      "execvp",       "system",
                                         "popen", "posix_spawn", "posix_spawnp", "execvpe" };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (contains(imports, names[i]))
            return true;
    return imports.size == 0;
}

static void examine_elf(struct bytes file, struct program *program)
{
    extern const ElfW(Ehdr) __ehdr_start;
    ElfW(Ehdr) header;
    if (!read_part(file, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_machine != __ehdr_start.e_machine) {
        program->obstacle = "it is built for another kind of processor";
        return;
    }
    struct bytes loader = { NULL, 0 };
    ElfW(Phdr) segment;
    for (size_t i = 0;
         i < header.e_phnum && read_part(file, header.e_phoff + i * sizeof segment, &segment, sizeof segment);
         i++) {
        struct bytes contents = part_of(file, segment.p_offset, segment.p_filesz);
        loader = segment.p_type == PT_INTERP ? contents : loader;
        program->has_tracer |= segment.p_type == PT_NOTE && contains(contents, EVT_NOTE_NAME);
    }
    struct bytes imports = imported_names(file, &header);
    program->has_tracer |= contains(imports, "evt_start") || contains(imports, "evt_start_with");
    program->is_self_contained =
        !may_start_others(imports) && !contains(imports, "hs_main") && !contains(file, "GHCRTS");
    if (!loader.data)
        program->obstacle = "it is statically linked";
    else if (memmem(loader.data, loader.size, "ld-musl", 7))
        program->obstacle = "it uses musl, and the adapter is for glibc";
    else if (contains(imports, "__asan_init") || contains(imports, "__tsan_init"))
        program->obstacle = "it is built with a sanitizer, which wraps the same functions";
}

/* The words of a script's first line, or NULL. */
static char **interpreter_of(struct bytes file)
{
    if (file.size < 2 || memcmp(file.data, "#!", 2) != 0)
        return NULL;
    g_autofree char *line = g_strndup(file.data + 2, MIN(file.size - 2, MAX_FIRST_LINE));
    line[strcspn(line, "\r\n")] = '\0';
    return *g_strstrip(line) ? g_regex_split_simple("[ \t]+", line, G_REGEX_RAW, 0) : NULL;
}

static const char *privilege_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return "it is set-uid, so the loader preloads nothing and the tracer ignores its flags";
    if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
        return "it is set-gid, so the loader preloads nothing and the tracer ignores its flags";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "it has file capabilities, so the loader preloads nothing and the tracer ignores its flags";
    return NULL;
}

void program_examine(const char *path, struct program *program)
{
    *program = (struct program){ g_strdup(path), g_path_get_basename(path) };
    for (int depth = 0; depth < MAX_INTERPRETERS; depth++) {
        bool is_regular = g_file_test(program->path, G_FILE_TEST_IS_REGULAR);
        g_autoptr(GMappedFile) mapped = is_regular ? g_mapped_file_new(program->path, false, NULL) : NULL;
        if (!mapped || g_mapped_file_get_length(mapped) == 0)
            break;
        struct bytes file = { g_mapped_file_get_contents(mapped), g_mapped_file_get_length(mapped) };
        g_auto(GStrv) words = interpreter_of(file);
        if (!words) {
            examine_elf(file, program);
            break;
        }
        char **named = words;
        if (g_str_has_suffix(words[0], "/env"))
            while (named[1] && (named == words || **named == '-' || strchr(*named, '=')))
                named++;
        g_clear_pointer(&program->path, g_free);
        g_clear_pointer(&program->name, g_free);
        program->path = g_strdup(words[0]);
        program->name = g_path_get_basename(*named);
    }
    if (privilege_of(program->path)) {
        program->obstacle = privilege_of(program->path);
        program->has_tracer = false;
    }
}

void program_release(struct program *program)
{
    g_free(program->path);
    g_free(program->name);
}
