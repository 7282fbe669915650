# Does what `patch -p1` does with a unified diff, since the machine that builds may have no `patch`.
# A hunk may have moved, but must match exactly.

function open_file(path,    line) {
    save()
    file = substr(path, index(path, "/") + 1)
    count = 0
    while ((getline line <file) > 0) {
        text[++count] = line
    }
    close(file)
    next_line = 1
}

function copy_up_to(end) {
    while (next_line < end) {
        print text[next_line++] >file
    }
}

function save() {
    if (file != "") {
        copy_up_to(count + 1)
        close(file)
    }
}

function matches_at(start,    at) {
    for (at = 0; at < old_count && start >= next_line; at++) {
        if (text[start + at] != old[at] "") {
            return 0
        }
    }
    return start >= next_line
}

function nearest_match(start,    distance) {
    for (distance = 0; distance <= count; distance++) {
        if (matches_at(start + distance)) {
            return start + distance
        }
        if (matches_at(start - distance)) {
            return start - distance
        }
    }
    print FILENAME ":" FNR ": the hunk does not match " file >"/dev/stderr"
    exit 1
}

function apply_hunk(    from, to, old_wanted, new_wanted, new_count, added, mark) {
    old_wanted = split(substr($2, 2), from, ",") > 1 ? from[2] + 0 : 1
    new_wanted = split($3, to, ",") > 1 ? to[2] + 0 : 1
    old_count = 0
    while ((old_count < old_wanted || new_count < new_wanted) && (getline) > 0) {
        mark = substr($0, 1, 1)
        if (mark != "+") {
            old[old_count++] = substr($0, 2)
        }
        if (mark != "-") {
            added = added substr($0, 2) "\n"
            new_count++
        }
    }
    copy_up_to(nearest_match(from[1] + 0))
    printf "%s", added >file
    next_line += old_count
}

/^\+\+\+ / { open_file($2) }
/^@@ / { apply_hunk() }
END { save() }
