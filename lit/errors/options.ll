; RUN: not %opt -passes='devshadow<inclde=x>' %s 2>&1 | FileCheck %s --check-prefix=UNKNOWN
; RUN: env DEVSHADOW_OPTIONS=inclde=x not clang %devshadow -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=UNKNOWN
; UNKNOWN: error: devshadow: unknown option `inclde`
; UNKNOWN-NEXT: help: the options are include,

; RUN: not %opt -passes='devshadow<cuid=a.b>' %s 2>&1 | FileCheck %s --check-prefix=CUID
; CUID: `a.b` is not a valid CUID
; CUID-NEXT: letters, digits and underscores

; RUN: not %opt -passes='devshadow<include=[a>' %s 2>&1 | FileCheck %s --check-prefix=GLOB
; GLOB: `[a` is not a valid glob

; RUN: echo '@x = global i8 0' | not %opt %nvptx -passes='devshadow<managed=x;pinned=*>' 2>&1 | FileCheck %s --check-prefix=BOTH
; BOTH: `x` is asked to be both managed and pinned

; RUN: echo '@x = global i8 0' | not %opt %nvptx -passes='devshadow<emit-manifest=%t/absent/m.json>' 2>&1 | FileCheck %s --check-prefix=WRITE
; WRITE: cannot write the manifest to `{{.*}}absent/m.json`

; RUN: not %opt -passes='devshadow<manifest=%t.absent>' %s 2>&1 | FileCheck %s --check-prefix=ABSENT
; ABSENT: cannot read the manifest

; RUN: head -c 200 %inputs/manifest.json > %t.json
; RUN: not %opt -passes='devshadow<manifest=%t.json>' %s 2>&1 | FileCheck %s --check-prefix=CORRUPT
; CORRUPT: .json: the manifest is corrupt: {{.*}} at line 7

; RUN: sed 's/"version": 1/"version": 3/' %inputs/manifest.json > %t.json
; RUN: not %opt -passes='devshadow<manifest=%t.json>' %s 2>&1 | FileCheck %s --check-prefix=NEWER
; NEWER: the manifest has version 3, newer than this devshadow reads (2)
; NEWER-NEXT: help: upgrade devshadow

; RUN: not %opt -passes='devshadow<manifest=%inputs/manifest.json>' %s 2>&1 | FileCheck %s --check-prefix=GLUE
; GLUE: this host module has no registration code to extend
; GLUE-NEXT: help: {{.*}}-Xclang -fcuda-include-gpubinary -Xclang FILE

target triple = "x86_64-unknown-linux-gnu"
