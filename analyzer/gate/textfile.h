/* Small files that people edit and commit: rules and baselines. */
#ifndef GATE_TEXTFILE_H
#define GATE_TEXTFILE_H

/* Its text without a byte order mark, to be freed. "-" is standard input. NULL after a complaint. */
char *textfile_read(const char *path);

#endif
