#include "gate/delivery.h"

#include "cli/outfile.h"
#include "render/verdict_forms.h"

/* In the order of --format's words. */
static const struct {
    const char *ending;
    void (*render)(FILE *out, const struct verdict *verdict);
} forms[] = {
    { ".txt", verdict_text },
    { ".json", verdict_json },
    { ".xml", verdict_junit },
    { ".md", verdict_markdown },
};

enum {
    FORM_JSON = 1
};

static bool choose_form(const struct request *request, int *form)
{
    g_autofree char *path = g_ascii_strdown(option_text(request, "output") ?: "", -1);
    *form = request->json ? FORM_JSON : 0;
    for (int i = 0; !request->json && i < (int)G_N_ELEMENTS(forms); i++)
        *form = g_str_has_suffix(path, forms[i].ending) ? i : *form;
    if (!option_choice(request, "format", form))
        return false;
    return !request->json || *form == FORM_JSON || !complain("--json and --format disagree");
}

bool delivery_is_valid(const struct request *request)
{
    int form = 0;
    return choose_form(request, &form);
}

enum status deliver(const struct request *request, struct verdict *verdict, const GPtrArray *inputs)
{
    enum outcome outcome = verdict_outcome(verdict);
    int form = 0;
    struct outfile out;
    bool written = choose_form(request, &form) && outfile_open(&out, option_text(request, "output"), inputs);
    if (written) {
        forms[form].render(out.file, verdict);
        if (out.file != stdout)
            verdict_text(stdout, verdict);
        written = outfile_close(&out, true);
    }
    verdict_destroy(verdict);
    return !written                    ? STATUS_USAGE
           : outcome == OUTCOME_FAIL   ? STATUS_GATE_FAILED
           : outcome == OUTCOME_UNSURE ? STATUS_UNSURE
                                       : STATUS_OK;
}
