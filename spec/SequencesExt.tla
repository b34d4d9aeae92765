---------------------------- MODULE SequencesExt ----------------------------
(***************************************************************************)
(* The one operator that we need from the community module of this name,   *)
(* so that TLC runs without that library. Apalache has no recursion; it    *)
(* knows the module by name and puts its own fold in place of this one.    *)
(***************************************************************************)
LOCAL INSTANCE Naturals
LOCAL INSTANCE Sequences

\* op(... op(op(base, seq[1]), seq[2]) ..., seq[Len(seq)])
FoldLeft(op(_, _), base, seq) ==
    LET through[i \in 0..Len(seq)] ==
            IF i = 0 THEN base
            \* Binding `soFar` in a set makes TLC evaluate it exactly once.
            ELSE CHOOSE next \in {op(soFar, seq[i]) : soFar \in {through[i - 1]}} : TRUE
    IN  through[Len(seq)]
=============================================================================
