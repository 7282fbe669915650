// Compiled into bash: after "command not found", says what to use instead.

#include <stdio.h>
#include <string.h>

static const struct {
    const char *commands;
    const char *advice;
} SUBSTITUTES[] = {
    {" curl wget ssh scp rsync nc ping dig nslookup ",
     "the sandbox has no network; ask for the file to be uploaded, and read it from /home/user"},
    {" apt apt-get dpkg yum dnf apk brew ",
     "system packages cannot be installed; `ls /usr/bin` lists the commands, and pip and npm "
     "install pure packages"},
    {" conda mamba uv poetry pipenv pipx ", "use pip"},
    {" yarn pnpm bun deno ", "use npm and node"},
    {" git svn hg ", "there is no version control; use `cp -r`, `diff -ru` and `patch`"},
    {" gcc g++ cc clang go rustc cargo java javac perl ruby php ",
     "the languages here are python, node, bash and awk"},
    {" sudo su ", "there is one user, who owns /home/user and /tmp; leave it out"},
    {" vi vim nano emacs less more ", "nothing is interactive; use cat, `sed -i` or a heredoc"},
    {" rg ag ack ", "use `grep -r`"},
    {" stdbuf unbuffer ", "use `python -u`, `grep --line-buffered` or `sed -u`"},
    {" sqlite3 ", "use `python -m sqlite3`"},
};

void explain_missing(const char *command) {
    char word[16];
    if (strchr(command, ' ') || snprintf(word, sizeof word, " %s ", command) >= (int)sizeof word) {
        return;
    }
    for (size_t at = 0; at < sizeof SUBSTITUTES / sizeof *SUBSTITUTES; at++) {
        if (strstr(SUBSTITUTES[at].commands, word)) {
            (void)fprintf(stderr, "%s: %s\n", command, SUBSTITUTES[at].advice);
        }
    }
}
