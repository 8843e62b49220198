#include "lookup.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* There whenever the program has C++ in it. */
extern char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status) __attribute__((weak));

/* What a source of symbols found. Any of it may be missing. */
struct finding {
    const char *symbol;
    uintptr_t symbol_offset;
    const char *object;
    uintptr_t object_offset;
    const char *file;
    int line;
};

static bool starts_with(const char *text, const char *start)
{
    return text && strncmp(text, start, strlen(start)) == 0;
}

static bool is_system_header(const char *file)
{
    return file && (starts_with(file, "/usr/include/") || strstr(file, "/include/c++/"));
}

#ifdef HAVE_LIBDW
#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>

static Dwfl *session;

/* -1 unless the file is there and is of the same build. */
static int open_debug_file(const char *path, const unsigned char *id, int size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *its_id = NULL;
    bool matches =
        elf && dwelf_elf_gnu_build_id(elf, &its_id) == size && memcmp(id, its_id, (size_t)size) == 0;
    elf_end(elf);
    if (!matches)
        close(fd);
    return matches ? fd : -1;
}

/* Local files only: libdw's own search would also ask a debuginfod server. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)data, (void)name, (void)base;
    const unsigned char *id = NULL;
    GElf_Addr unused = 0;
    int size = dwfl_module_build_id(module, &id, &unused);
    /* A link without a checksum asks for a debug file's shared part, which libdw can find by itself. */
    if (size < 2 || size > 64 || (link && !checksum))
        return -1;
    char path[PATH_MAX] = "/usr/lib/debug/.build-id/";
    for (int i = 0; i < size; i++)
        snprintf(path + strlen(path), 16, "%02x%s", id[i], i == 0 ? "/" : i == size - 1 ? ".debug" : "");
    int fd = open_debug_file(path, id, size);
    if (fd < 0 && file && link) {
        snprintf(path, sizeof path, "%.*s%s", (int)(basename(file) - file), file, link);
        fd = open_debug_file(path, id, size);
    }
    *found = fd < 0 ? NULL : strdup(path);
    return fd;
}

static Dwfl_Module *module_at(uintptr_t address)
{
    static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_linux_proc_find_elf,
                                              .find_debuginfo = find_debug_file };
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0 || (!session && !(session = dwfl_begin(&callbacks))))
        return NULL;
    /* By the file's first byte, since its zero-filled variables lie beyond what /proc lists for it. */
    Dwarf_Addr first = (uintptr_t)object.dlfo_map_start;
    Dwarf_Addr start = 0;
    Dwfl_Module *module = dwfl_addrmodule(session, first);
    if (module && dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL) && start == first)
        return module;
    dwfl_report_begin(session);
    dwfl_linux_proc_report(session, gettid());
    dwfl_report_end(session, NULL, NULL);
    return dwfl_addrmodule(session, first);
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

static const char *name_of(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_diename(entry);
}

/* Names the innermost inlined function that is not from a system header, as std::mutex::lock() is. */
static void look_through_inlining(Dwarf_Die *unit, Dwarf_Addr address, struct finding *finding)
{
    Dwarf_Die *innermost = NULL;
    Dwarf_Die *scopes = NULL;
    Dwarf_Files *files = NULL;
    int count = dwarf_getscopes(unit, address, &innermost) > 0 && dwarf_getsrcfiles(unit, &files, NULL) == 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    for (int i = 0; i < count; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        if (!is_system_header(finding->file)) {
            finding->symbol = name_of(&scopes[i]) ? name_of(&scopes[i]) : finding->symbol;
            break;
        }
        finding->file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
        finding->line = (int)number_of(&scopes[i], DW_AT_call_line);
    }
    free(innermost);
    free(scopes);
}

/* Clang writes no table of address ranges, without which libdw finds no unit. */
static Dwarf_Die *unit_at(Dwfl_Module *module, uintptr_t address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (!unit || dwarf_haspc(unit, address - *bias) <= 0)
        for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
            if (dwarf_haspc(unit, address - *bias) > 0)
                break;
    return unit;
}

static void find(uintptr_t address, enum place_kind kind, struct finding *finding)
{
    Dwfl_Module *module = module_at(address);
    if (!module)
        return;
    Dwarf_Addr start = 0;
    GElf_Off offset = 0;
    GElf_Sym symbol;
    finding->object = dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL);
    finding->object_offset = address - start;
    finding->symbol = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    finding->symbol_offset = offset;
    if (finding->symbol && offset >= symbol.st_size && (offset > 0 || kind == PLACE_OBJECT))
        finding->symbol = NULL;
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = kind == PLACE_OBJECT ? NULL : unit_at(module, address, &bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    if (!line)
        return;
    finding->file = dwarf_linesrc(line, NULL, NULL);
    dwarf_lineno(line, &finding->line);
    if (kind == PLACE_CALL_SITE)
        look_through_inlining(unit, address - bias, finding);
}

void lookup_forget(void)
{
    dwfl_end(session);
    session = NULL;
}

void lookup_abandon(void)
{
    session = NULL;
}

#else

/* Sees exported symbols only. */
static void find(uintptr_t address, enum place_kind kind, struct finding *finding)
{
    (void)kind;
    Dl_info info;
    if (dladdr((void *)address, &info))
        *finding = (struct finding){ info.dli_sname, address - (uintptr_t)info.dli_saddr, info.dli_fname,
                                     address - (uintptr_t)info.dli_fbase };
}

void lookup_forget(void)
{
}

void lookup_abandon(void)
{
}

#endif

static bool is_wrapper(const struct finding *finding)
{
    static const char *const starts[] = { "_ZNSt",          "_ZNKSt",    "_ZSt",
                                          "_ZL20__gthread", "__gthread", "_ZN9__gnu_cxx" };
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (starts_with(finding->symbol, starts[i]))
            return !finding->file || is_system_header(finding->file) || strstr(finding->file, "libstdc++");
    const char *object = finding->object ? basename(finding->object) : NULL;
    return is_system_header(finding->file) || starts_with(object, "libstdc++") ||
           starts_with(object, "libc++");
}

void lookup_address(uintptr_t address, enum place_kind kind, struct lookup *found)
{
    struct finding finding = { 0 };
    find(address, kind, &finding);
    *found = (struct lookup){ .is_named = finding.symbol != NULL,
                              .is_wrapper = is_wrapper(&finding),
                              .file = finding.file,
                              .line = (uint32_t)finding.line };
    char *demangled = __cxa_demangle && starts_with(finding.symbol, "_Z")
                          ? __cxa_demangle(finding.symbol, NULL, NULL, NULL)
                          : NULL;
    const char *symbol = demangled ? demangled : finding.symbol;
    if (symbol && (kind != PLACE_OBJECT || finding.symbol_offset == 0))
        snprintf(found->name, sizeof found->name, "%s", symbol);
    else if (symbol)
        snprintf(found->name, sizeof found->name, "%s+%" PRIuPTR, symbol, finding.symbol_offset);
    else if (finding.object)
        snprintf(found->name, sizeof found->name, "%s+0x%" PRIxPTR, basename(finding.object),
                 finding.object_offset);
    else
        snprintf(found->name, sizeof found->name, "0x%" PRIxPTR, address);
    free(demangled);
}
