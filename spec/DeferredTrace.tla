---------------------------- MODULE DeferredTrace ----------------------------
(***************************************************************************)
(* Checks the recorded run of a cluster against Deferred, in the way that  *)
(* PipelineTrace does for Pipeline: each event takes the action of the     *)
(* same name, which must be enabled and must have the recorded effect.     *)
(*                                                                         *)
(* `fabreplay trace check` writes the module ClusterRecording from the     *)
(* traces of all peers. The one in this folder is a small example.         *)
(***************************************************************************)
EXTENDS ClusterRecording, Deferred, TLC

VARIABLE cursor \* The next event.

Cursor == cursor \* It alone tells the states of the path apart.

OwnVotes(p, t, among) == {vote.outcome.code : vote \in {v \in among[p] : v.position = t /\ v.voter = p}}
Codes(p, t, among)    == {verdict.outcome.code : verdict \in {v \in among[p] : v.position = t}}
Writes(p, t, among)   == {<<v.key, v.entry>> : v \in {w \in among[p] : w.position = t}}

Broken ==
    (IF VerdictsAreSerial THEN {} ELSE {"VerdictsAreSerial"})
    \cup (IF ResolvedStateIsSerial THEN {} ELSE {"ResolvedStateIsSerial"})
    \cup (IF VotesNeverChange THEN {} ELSE {"VotesNeverChange"})

\* A peer may save again with nothing new for the model, or nothing in the blocks checked.
Saves(p, block, txs) ==
    IF block = height[p] /\ txs = {} THEN UNCHANGED vars ELSE Commit(p, block, txs)

Take(event) ==
    LET p == event.peer
        t == event.tx
    IN  CASE event.action = "TakeBlock" -> event.block \in Blocks /\ TakeBlock(p, event.block)
          [] event.action = "Vote"      -> Vote(p, t) /\ OwnVotes(p, t, votes') = {event.code}
          [] event.action = "Receive"   ->
                \E vote \in {v \in sent : v.position = t /\ v.voter = event.voter} : Receive(p, vote)
          [] event.action = "Decide"    ->
                Decide(p, t) /\ Codes(p, t, verdicts') = {event.code} /\ Writes(p, t, versions') = event.updates
          [] event.action = "Commit"    -> Saves(p, event.block, event.txs)
          [] event.action = "Crash"     -> Crash(p)
          [] event.action = "Restart"   -> Restart(p) /\ height[p] = event.block
          [] event.action = "End"       -> HasResolved(p, event.block) /\ UNCHANGED vars
          [] event.action = "Compare"   -> Broken = {} /\ UNCHANGED vars
          [] OTHER                      -> FALSE \* It names a transaction that is not there.

-----------------------------------------------------------------------------
(* Where the path ends, what the model allowed is printed for the user.    *)

Standing(p, t, action) ==
    LET stage == IF t \notin open[p] THEN "closed" ELSE IF HasVote(p, t, p) THEN "voted" ELSE "open"
    IN  [event    |-> cursor, stage |-> stage,
         taken    |-> taken[p], height |-> height[p], deferred |-> DeferredAt(p),
         blockers |-> IF stage = "open" THEN {u \in open[p] : DependsOn(p, t, u)} ELSE {},
         awaited  |-> {voter \in Peers : Awaits(p, t, voter)},
         codes    |-> IF stage = "closed" THEN {}
                      ELSE IF action = "Vote" THEN {Verdict(View(p, t), Share(p, t)).code}
                      ELSE {First({vote.outcome : vote \in VotesOn(p, t)}).code}]

Allowed(event) ==
    IF event.action = "Compare" THEN [event |-> cursor, broken |-> Broken]
    ELSE IF "peer" \notin DOMAIN event THEN [event |-> cursor]
    ELSE Standing(event.peer, IF "tx" \in DOMAIN event THEN event.tx ELSE None, event.action)

\* TLC tries the two disjuncts in order, and register 1 tells the second whether
\* the first succeeded.
TraceInit == InitWith(RecordedLedger) /\ cursor = 1 /\ TLCSet(1, 0)

TraceNext ==
    /\ cursor \in DOMAIN Events
    /\ \/ Take(Events[cursor]) /\ cursor' = cursor + 1 /\ TLCSet(1, cursor)
       \/ TLCGet(1) # cursor /\ PrintT(<<"refused", Allowed(Events[cursor])>>) /\ FALSE

\* TLC works a constant's replacement out at each use, so these only name a value.
OwnerTable      == [name \in {pair[1] : pair \in RecordedOwners} |->
                       (CHOOSE pair \in RecordedOwners : pair[1] = name)[2]]
KnownOwner      == OwnerTable
KnownNamespaces == RecordedNamespaces
AsTuple(f)      == f \o <<>>
=============================================================================
