# SPDX-License-Identifier: MIT
"""clang-tidy as an aspect, so that Bazel runs it only on sources whose inputs changed.

It reads each folder's joined file, as the compiler does, so that the headers are parsed only once.
That file holds the sources' text, so the checks that look only at the main file see all of it.
"""

# clang-tidy ignores #line. On a failure, awk therefore turns its places into the original ones.
_COMMAND = r"""log=$1; shift; clang-tidy-22 --quiet "$@" >"$log" 2>&1 || ! awk -F: -v OFS=: -v joined="$1" '
    FILENAME == joined && /^#line 1 / { split($0, words, "\""); file = words[2]; start = FNR }
    FILENAME == joined { files[FNR] = file; lines[FNR] = FNR - start; next }
    index($1, joined) && files[$2] { $1 = files[$2]; $2 = lines[$2] } 1' "$1" "$log"
"""

def _clang_tidy(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.attr, "srcs"):
        return []
    context = cc_common.merge_compilation_contexts(compilation_contexts = [
        library[CcInfo].compilation_context
        for library in [target] + getattr(ctx.rule.attr, "implementation_deps", [])
    ])
    flags = ctx.actions.args()
    flags.add("-std=c++20")
    flags.add_all(context.defines, format_each = "-D%s")
    flags.add_all(context.includes, before_each = "-I")
    flags.add_all(context.quote_includes, before_each = "-iquote")
    flags.add_all(context.system_includes, before_each = "-isystem")

    stamps = []
    for source in ctx.rule.files.srcs:
        if source.extension != "cc" or not (source.is_source or source.owner.name.endswith("_joined")):
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s.log" % (ctx.label.name, source.path))
        ctx.actions.run_shell(
            inputs = depset([source, ctx.file._config], transitive = [context.headers]),
            outputs = [stamp],
            arguments = [stamp.path, source.path, "--", flags],
            command = _COMMAND,
            mnemonic = "ClangTidy",
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
