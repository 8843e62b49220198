/* Emits the events of a script on a scripted clock. Each line of standard input is
 *
 *     TIME CAP EVENT NUMBER NAME PLACE
 *
 * where NAME and PLACE are "-" or name[,class[,file[,line]]]. The event "kill" ends it with SIGKILL.
 */
#include <evtrace.h>

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CAPS = 4,
    WORDS = 6
};

static uint64_t now_ns;

static uint64_t read_clock(void *unused)
{
    (void)unused;
    return __atomic_load_n(&now_ns, __ATOMIC_RELAXED);
}

static evt_symbol intern(char *text)
{
    if (strcmp(text, "-") == 0)
        return 0;
    const char *name = strsep(&text, ",");
    const char *owner = strsep(&text, ",");
    const char *file = strsep(&text, ",");
    return evt_intern(name, owner, file, text ? (uint32_t)strtoul(text, NULL, 10) : 0);
}

static void emit(evt_cap *cap, const char *word, uint64_t number, evt_symbol name, evt_symbol place)
{
#define ON(text, ...) \
    if (strcmp(word, text) == 0) { \
        EVT(cap, __VA_ARGS__); \
        return; \
    }
    ON("call", method_call, .method = name)
    ON("return", method_return, .method = name)
    ON("c_call", c_call, .method = name)
    ON("c_return", c_return, .method = name)
    ON("block_call", block_call, .method = name)
    ON("block_return", block_return, .method = name)
    ON("class_begin", class_begin, .name = name)
    ON("class_end", class_end, .name = name)
    ON("line", line, .position = name)
    ON("raise", raise, .exception = name, .position = place)
    ON("rescue", rescue, .exception = name, .position = place)
    ON("new", object_create, .type = name, .position = place, .bytes = number)
    ON("fiber", fiber_switch, .fiber = number)
    ON("run", thread_run, .thread = number)
    ON("sleep", thread_stop, .thread = number, .reason = EVT_STOP_SLEEP)
    ON("finish", thread_stop, .thread = number, .reason = EVT_STOP_FINISHED)
    ON("gc_begin", gc_begin, )
    ON("gc_end", gc_end, )
    if (strcmp(word, "kill") == 0)
        raise(SIGKILL);
    errx(2, "there is no event '%s'", word);
}

int main(int argc, char **argv)
{
    evt_set_clock(read_clock, NULL);
    if (evt_start(&argc, argv) != 0)
        return 2;
    evt_cap *caps[CAPS];
    for (int i = 0; i < CAPS; i++)
        caps[i] = evt_cap_open();
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        char *rest = line;
        char *words[WORDS];
        for (int i = 0; i < WORDS; i++)
            if (!(words[i] = strsep(&rest, " \n")))
                errx(2, "a line has too few words");
        __atomic_store_n(&now_ns, strtoull(words[0], NULL, 10), __ATOMIC_RELAXED);
        emit(caps[strtoul(words[1], NULL, 10) % CAPS], words[2], strtoull(words[3], NULL, 10),
             intern(words[4]), intern(words[5]));
    }
    evt_stop();
    return 0;
}
