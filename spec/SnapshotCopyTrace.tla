-------------------------- MODULE SnapshotCopyTrace --------------------------
(***************************************************************************)
(* Checks the record of one move against SnapshotCopy: each event takes    *)
(* the action of the same name, which must be enabled and must have the    *)
(* recorded effect.                                                        *)
(*                                                                         *)
(* No key's fate depends on another's here, so the keys are checked a few  *)
(* at a time. Each slice has its own ledger, and its own path of events.   *)
(*                                                                         *)
(* `fabreplay trace check` writes the module MoveRecording. The one in     *)
(* this folder is a small example.                                         *)
(***************************************************************************)
EXTENDS MoveRecording, SnapshotCopy, TLC

VARIABLE cursor \* The next event.

Cursor == cursor \* It alone tells the states apart.

Taker == Route[2]

\* The versions that an event shows, and those that the model has in their place. A copy
\* also carries deletions and expired data, which are no part of the state.
Shown(event) ==
    CASE event.action = "Fetch"    -> Live(event.versions, move.asOf)
      [] event.action = "Holds"    -> Live(event.versions, event.block)
      [] event.action = "Followed" -> event.versions
      [] OTHER                     -> {}

Due(event) ==
    CASE event.action = "Fetch"    -> Page(event.key)
      [] event.action = "Holds"    -> Live(ThroughBlock(versions[Taker], event.block), event.block)
      [] event.action = "Followed" -> {v \in versions[Taker] : v.block \in event.first..event.block}
      [] OTHER                     -> {}

Broken ==
    (IF CopyIsStateAtItsBlock THEN {} ELSE {"CopyIsStateAtItsBlock"})
    \cup (IF ResolvedStateIsSerial THEN {} ELSE {"ResolvedStateIsSerial"})
    \cup (IF OneVoterPerBlock THEN {} ELSE {"OneVoterPerBlock"})

\* The taker says how far its pages go: it has kept the last, or has lost it.
HasStaged(key) ==
    IF key # staging.cursor THEN CrashTaker /\ staging'.cursor = key
    ELSE IF key = staging.saved THEN UNCHANGED vars ELSE Save

AllStandAt(block) ==
    /\ move.phase = "handing over" /\ move.last = block
    /\ \A p \in members : height[p] = block /\ fence[p] = None

Take(event) ==
    /\ Shown(event) = Due(event)
    /\ CASE event.action = "Commit"      -> Commit(event.peer, event.block)
         [] event.action = "Resolve"     -> Resolve(event.peer, event.tx)
         [] event.action = "Begin"       -> Begin(event.block)
         [] event.action = "Fetch"       ->
                IF event.key = staging.cursor THEN UNCHANGED vars ELSE Fetch(event.key)
         [] event.action = "Staged"      -> HasStaged(event.key)
         [] event.action = "Install"     -> Install
         [] event.action = "CatchUp"     -> CatchUp(event.tx)
         [] event.action = "Fence"       -> Fence(event.peer, event.block)
         [] event.action = "FixHandOver" -> FixHandOver /\ move'.last = event.block
         [] event.action = "Adopt"       -> Adopt(event.peer) /\ move.last = event.block
         [] event.action = "Switch"      -> AllStandAt(event.block) /\ UNCHANGED vars
         [] event.action = "Compare"     -> Broken = {} /\ UNCHANGED vars
         [] event.action = "Finish"      -> Finish
         [] OTHER                        -> UNCHANGED vars \* It only shows versions.

Allowed(event) ==
    [event  |-> cursor,
     keys   |-> {v.key : v \in (Shown(event) \ Due(event)) \cup (Due(event) \ Shown(event))},
     broken |-> IF event.action = "Compare" THEN Broken ELSE {}]

TraceInit ==
    /\ \E i \in DOMAIN Slices : InitWith(Slices[i].ledger) /\ cursor = Slices[i].first
    /\ TLCSet(1, 0)

\* TLC tries the two disjuncts in order, and register 1 tells the second whether
\* the first succeeded.
TraceNext ==
    /\ Events[cursor].action # "End"
    /\ \/ Take(Events[cursor]) /\ cursor' = cursor + 1 /\ TLCSet(1, cursor)
       \/ TLCGet(1) # cursor /\ PrintT(<<"refused", Allowed(Events[cursor])>>) /\ FALSE

AsTuple(f) == f \o <<>>
=============================================================================
