------------------------------ MODULE Deferred ------------------------------
(***************************************************************************)
(* Sparse peers validating one ledger together.                            *)
(*                                                                         *)
(* Each chaincode has one owner. A peer judges its share of a transaction  *)
(* by Serial's rules, and that outcome is its vote. The verdict is the     *)
(* vote of lowest rank. A peer does not wait for votes before it commits a *)
(* block: what is undecided by then is deferred, and so is whatever        *)
(* depends on it. A later commit finishes them.                            *)
(*                                                                         *)
(*            TakeBlock         Vote, Receive, Decide         Commit       *)
(*    unseen ----------> open ----------------------> decided ----> stored *)
(*                        ^              Crash           |                 *)
(*                        +------------------------------+                 *)
(*                                                                         *)
(* Every action is one step of one peer, and its arguments fix the next    *)
(* state, so that a recorded run can be checked event by event.            *)
(***************************************************************************)
EXTENDS VersionedStore

(*
  @typeAlias: vote = { position: Int, voter: Int, outcome: $outcome };
  @typeAlias: verdict = { position: Int, outcome: $outcome };
  @typeAlias: blocking = { position: Int, key: Int };
*)
DeferredTypes == TRUE

CONSTANTS
    \* @type: Set(Int);
    Peers,
    \* The peer that owns each chaincode.
    \* @type: Str -> Int;
    Owner,
    \* The peer that judges an envelope which names no chaincode.
    \* @type: Int;
    Fallback,
    \* The namespace of each key.
    \* @type: Int -> Str;
    NamespaceOf,
    \* How many blocks a peer may take beyond its resolved height.
    \* @type: Int;
    Window,
    \* Empty, except in the checks which show that a repair is needed.
    \* @type: Set(Str);
    SwitchedOff

Repairs == {"ShareLifecycle", "ReadersVote", "TwinsVote", "ConfigBarrier", "LowestRank",
            "KeepVotes", "NeverRejudge", "PruneBelowAll", "RebuildGraph", "StoreBlockedKeys",
            "ResolvedHeight"}

ASSUME Fallback \in Peers /\ Window >= 1 /\ SwitchedOff \subseteq Repairs

On(repair) == repair \notin SwitchedOff

VARIABLES
    \* The input, which never changes.
    \* @type: Seq($tx);
    ledger,
    \* Who takes part in each transaction, worked out once.
    \* @type: Int -> { voters: Set(Int), deciders: Set(Int) };
    roles,
    \* What Serial makes of the ledger. Only the properties look at this.
    \* @type: { codes: Seq(Str), states: Int -> (Int -> $entry) };
    serial,
    \* Every vote ever sent. Any may arrive late, again, or never.
    \* @type: Set($vote);
    sent,
    \* The peers that are running.
    \* @type: Set(Int);
    up,

    \* In each peer's memory: the last block that it has taken,
    \* @type: Int -> Int;
    taken,
    \* and the undecided positions, which are the nodes of its dependency graph.
    \* @type: Int -> Set(Int);
    open,

    \* On its disk: the last block that it has committed, whole or in part,
    \* @type: Int -> Int;
    height,
    \* and the positions whose results it has committed.
    \* @type: Int -> Set(Int);
    stored,

    \* Its results, on disk for the stored positions and in memory for the rest:
    \* its own votes and those it has received,
    \* @type: Int -> Set($vote);
    votes,
    \* @type: Int -> Set($verdict);
    verdicts,
    \* @type: Int -> Set($version);
    versions,
    \* and the keys that a change of policy blocks for the rest of its block.
    \* @type: Int -> Set($blocking);
    blocked

input   == <<ledger, roles, serial>>
disk    == <<height, stored>>
results == <<verdicts, versions, blocked>>
vars    == <<input, sent, up, taken, open, disk, votes, results>>

Keys      == DOMAIN NamespaceOf
Positions == DOMAIN ledger
BlockOf(t) == ledger[t].block
Blocks    == {BlockOf(t) : t \in Positions}

-----------------------------------------------------------------------------
(* Who takes part. All of this follows from a block's summary, which every *)
(* peer has: each transaction's id and namespaces, and whether it is a     *)
(* configuration, or invokes or writes the definitions.                    *)

Lifecycle == "_lifecycle"

\* Every peer keeps the definitions, so reading them involves nobody else.
Holds(p, namespace) == IF namespace = Lifecycle THEN TRUE ELSE Owner[namespace] = p

\* @type: $part => Bool;
IsOwned(part) == part.namespace # Lifecycle /\ (On("ReadersVote") \/ NeedsEndorsement(part))

\* @type: $tx => Bool;
IsForAll(tx) ==
    /\ On("ShareLifecycle")
    /\ \/ tx.isConfig
       \/ \E i \in DOMAIN tx.parts :
              tx.parts[i].namespace = Lifecycle /\ NeedsEndorsement(tx.parts[i])

\* @type: $tx => Set(Int);
Owners(tx) ==
    LET owners == {Owner[tx.parts[i].namespace] :
                      i \in {j \in DOMAIN tx.parts : IsOwned(tx.parts[j])}}
    IN  IF owners = {} /\ ~IsForAll(tx) THEN {Fallback} ELSE owners

\* Whether `t` is a duplicate turns on how far its earlier twin `u` got.
IsTwin(u, t) ==
    u < t /\ ledger[t].id # None /\ ledger[u].id = ledger[t].id /\ BlockOf(u) = BlockOf(t)

\* The deciders settle and store `t`. Each needs the voters' votes, and its own.
RolesIn(t) ==
    LET twins  == {u \in Positions : IsTwin(u, t) /\ On("TwinsVote")}
        voters == UNION {Owners(ledger[u]) : u \in twins \cup {t}}
    IN  [voters |-> voters, deciders |-> IF IsForAll(ledger[t]) THEN Peers ELSE voters]

Voters(t)   == roles[t].voters
Deciders(t) == roles[t].deciders

\* What `p` judges of `t`. Other peers' parts are blank but keep their places,
\* and so their ranks. A peer that votes only because of a twin needs no envelope.
\* @type: (Int, Int) => $tx;
Share(p, t) ==
    LET tx == ledger[t]
        hasEnvelope == IsForAll(tx) \/ p \in Owners(tx)
        \* @type: (Seq($part), $part) => Seq($part);
        Add(parts, part) ==
            Append(parts, IF hasEnvelope /\ Holds(p, part.namespace) THEN part
                          ELSE [EmptyPart(part.namespace) EXCEPT !.invoked = FALSE])
        share == [tx EXCEPT !.parts = FoldLeft(Add, <<>>, tx.parts)]
    IN  IF hasEnvelope THEN share
        ELSE [share EXCEPT !.revokedIn = {}, !.envelope = Valid, !.structure = Valid,
                           !.writeSet = Valid]

-----------------------------------------------------------------------------
(* The dependency graph. It spans blocks, and its edges point backwards.   *)
(* A write need not wait for earlier readers: they keep their versions.    *)

\* @type: ($part, Int) => Bool;
Touches(part, key) ==
    \/ \E read \in part.reads \cup part.hashedReads : read.key = key
    \/ \E range \in part.ranges : Covers(range, key)
    \/ \E write \in part.writes : write.key = key

DependsOn(p, t, u) ==
    LET share == Share(p, t) IN
    /\ u < t
    /\ \/ On("ConfigBarrier") /\ (ledger[u].isConfig \/ ledger[t].isConfig)
       \/ IsTwin(u, t)
       \/ \E key \in KeysOf(WritesOf(ledger[u])) :
              /\ Holds(p, NamespaceOf[key])
              /\ \E part \in PartsOf(share) :
                     Touches(part, key) \/ (key \in part.definition /\ BlockOf(u) < BlockOf(t))

-----------------------------------------------------------------------------
(* What a peer knows.                                                      *)

Decided(p) == {verdict.position : verdict \in verdicts[p]}

VotesOn(p, t)  == {vote \in votes[p] : vote.position = t}
HasVote(p, t, voter) == \E vote \in votes[p] : vote.position = t /\ vote.voter = voter

\* Committed with their blocks, but with no result yet.
DeferredAt(p) == {t \in Positions \ stored[p] : BlockOf(t) <= height[p] /\ p \in Deciders(t)}

\* Whether `block` is at or below the resolved height of `p`. Only there is all
\* final, and only there does it answer queries.
HasResolved(p, block) ==
    /\ block <= height[p]
    /\ On("ResolvedHeight") => \A t \in DeferredAt(p) : BlockOf(t) > block

\* A peer indexes all ids, and has one configuration at a time.
\* @type: (Int, Int) => $view;
View(p, t) ==
    LET tx == ledger[t]
        IsEarlierInBlock(u) == u < t /\ BlockOf(u) = tx.block
    IN  [config  |-> Max({None} \cup {BlockOf(u) : u \in {v \in Decided(p) : ledger[v].isConfig}}),
         prior   |-> StateAfter(Keys, versions[p], tx.block - 1),
         latest  |-> StateBefore(Keys, versions[p], tx),
         updated |-> {v.key : v \in {w \in versions[p] : IsEarlierInBlock(w.position)}},
         blocked |-> {b.key : b \in {c \in blocked[p] : IsEarlierInBlock(c.position)}},
         usedIds |-> {ledger[u].id : u \in {v \in Positions : BlockOf(v) < tx.block}} \ {None},
         heldIds |-> {ledger[d.position].id : d \in {e \in verdicts[p] :
                         IsEarlierInBlock(e.position) /\ HoldsId(ledger[e.position], e.outcome)}}]

\* @type: (Int, Int, $outcome) => $vote;
VoteOf(p, t, outcome) == [position |-> t, voter |-> p, outcome |-> outcome]

\* @type: ($view, $tx) => Set($blocking);
BlockingsBy(view, tx) == {[position |-> tx.position, key |-> key] : key \in KeysBlockedBy(view, tx)}

\* @type: $vote => Bool;
Send(vote) ==
    sent' = IF vote.voter \in Voters(vote.position) /\ Deciders(vote.position) # {vote.voter}
            THEN sent \cup {vote} ELSE sent

-----------------------------------------------------------------------------
(* The actions. `\E x \in {e}` is a LET that TLC evaluates only once, even *)
(* under ENABLED.                                                          *)

\* @type: Seq($tx) => Bool;
HasInput(txs) ==
    /\ ledger = txs
    /\ roles = [t \in Positions |-> RolesIn(t)]
    /\ serial = [codes  |-> SerialCodes(Keys, ledger),
                 states |-> [block \in Blocks |-> SerialState(Keys, ledger, block)]]

\* @type: Seq($tx) => Bool;
InitWith(txs) ==
    /\ HasInput(txs)
    /\ sent = {}
    /\ up = Peers
    /\ taken    = [p \in Peers |-> 0]
    /\ open     = [p \in Peers |-> {}]
    /\ height   = [p \in Peers |-> 0]
    /\ stored   = [p \in Peers |-> {}]
    /\ votes    = [p \in Peers |-> {}]
    /\ verdicts = [p \in Peers |-> {}]
    /\ versions = [p \in Peers |-> {}]
    /\ blocked  = [p \in Peers |-> {}]

\* While another peer is down, the window is what stops this one. No timeout decides.
TakeBlock(p, block) ==
    /\ p \in up /\ block = taken[p] + 1
    /\ HasResolved(p, block - Window)
    /\ taken' = [taken EXCEPT ![p] = block]
    /\ open' = [open EXCEPT ![p] =
                   @ \cup {t \in Positions : BlockOf(t) = block /\ p \in Deciders(t)}]
    /\ UNCHANGED <<input, sent, up, disk, votes, results>>

\* A vote leaves before it is on disk. After a crash it comes out the same again.
Vote(p, t) ==
    /\ t \in open[p] /\ ~HasVote(p, t, p)
    /\ \A u \in open[p] : ~DependsOn(p, t, u)
    /\ \E view \in {View(p, t)}, share \in {Share(p, t)} :
           \E vote \in {VoteOf(p, t, Verdict(view, share))} :
               votes' = [votes EXCEPT ![p] = @ \cup {vote}] /\ Send(vote)
    /\ UNCHANGED <<input, up, taken, open, disk, results>>

Awaits(p, t, voter) == t \in open[p] /\ voter # p /\ ~HasVote(p, t, voter) /\ voter \in Voters(t)

\* Any other vote is dropped: it is a repeat, or too early and will be asked for.
\* @type: (Int, $vote) => Bool;
Receive(p, vote) ==
    /\ vote \in sent /\ Awaits(p, vote.position, vote.voter)
    /\ votes' = [votes EXCEPT ![p] = @ \cup {vote}]
    /\ UNCHANGED <<input, sent, up, taken, open, disk, results>>

\* `p` is asked for its vote again. Questions carry nothing, and can be late
\* or repeated too, so this may happen at any time.
Answer(p, t) ==
    /\ p \in up
    /\ \E vote \in VotesOn(p, t) :
           /\ vote.voter = p
           /\ IF On("NeverRejudge") \/ t \in open[p] THEN Send(vote)
              ELSE LET now == [View(p, t) EXCEPT !.latest = StateAfter(Keys, versions[p], taken[p])]
                       share == Share(p, t)
                       again == VoteOf(p, t, Verdict(now, share))
                   IN  Send(again)
    /\ UNCHANGED <<input, up, taken, open, disk, votes, results>>

\* Even a peer that has heard of a failure votes, and waits for all the others.
Decide(p, t) ==
    /\ t \in open[p] /\ HasVote(p, t, p)
    /\ \E outcome \in {First({vote.outcome : vote \in VotesOn(p, t)})} :
           /\ \/ \A voter \in Voters(t) : HasVote(p, t, voter)
              \/ ~On("LowestRank") /\ outcome # Pass
           /\ verdicts' = [verdicts EXCEPT ![p] = @ \cup {[position |-> t, outcome |-> outcome]}]
           /\ \E view \in {View(p, t)}, share \in {Share(p, t)} :
                  /\ versions' = [versions EXCEPT ![p] =
                         IF outcome = Pass THEN @ \cup VersionsWrittenBy(view, share) ELSE @]
                  /\ blocked' = [blocked EXCEPT ![p] = @ \cup BlockingsBy(view, share)]
    /\ open' = [open EXCEPT ![p] = @ \ {t}]
    /\ votes' = [votes EXCEPT ![p] = {vote \in @ : vote.position # t \/ vote.voter = p}]
    /\ UNCHANGED <<input, sent, up, taken, disk>>

\* One atomic write: the blocks through `block`, and the vote, verdict, versions
\* and blocked keys of each of `txs`. The rest of those blocks is deferred.
Commit(p, block, txs) ==
    /\ p \in up /\ height[p] <= block /\ block <= taken[p]
    /\ block > height[p] \/ txs # {}
    /\ txs \subseteq Decided(p) \ stored[p]
    /\ \A t \in txs : BlockOf(t) <= block
    /\ \A t \in txs : \A u \in Decided(p) \ (stored[p] \cup txs) : ~DependsOn(p, t, u)
    /\ height' = [height EXCEPT ![p] = block]
    /\ stored' = [stored EXCEPT ![p] = @ \cup txs]
    /\ votes' = [votes EXCEPT ![p] = {vote \in @ : On("KeepVotes") \/ vote.position \notin txs}]
    /\ UNCHANGED <<input, sent, up, taken, open, results>>

\* Resolved heights are on disk and only grow, so old news of them will do.
Prune(p, block) ==
    /\ p \in up /\ \E vote \in votes[p] : BlockOf(vote.position) <= block
    /\ \A q \in IF On("PruneBelowAll") THEN Peers ELSE {p} : HasResolved(q, block)
    /\ votes' = [votes EXCEPT ![p] = {vote \in @ : BlockOf(vote.position) > block}]
    /\ UNCHANGED <<input, sent, up, taken, open, disk, results>>

Crash(p) ==
    /\ p \in up
    /\ up' = up \ {p}
    /\ taken'    = [taken    EXCEPT ![p] = height[p]]
    /\ open'     = [open     EXCEPT ![p] = {}]
    /\ votes'    = [votes    EXCEPT ![p] = {v \in @ : v.position \in stored[p]}]
    /\ verdicts' = [verdicts EXCEPT ![p] = {v \in @ : v.position \in stored[p]}]
    /\ versions' = [versions EXCEPT ![p] = {v \in @ : v.position \in stored[p]}]
    /\ blocked'  = [blocked  EXCEPT ![p] =
                       {b \in @ : b.position \in stored[p] /\ On("StoreBlockedKeys")}]
    /\ UNCHANGED <<input, sent, disk>>

\* The deferred transactions are back in the graph before any new block is.
Restart(p) ==
    /\ p \notin up
    /\ up' = up \cup {p}
    /\ open' = [open EXCEPT ![p] = IF On("RebuildGraph") THEN DeferredAt(p) ELSE {}]
    /\ UNCHANGED <<input, sent, taken, disk, votes, results>>

\* Without that repair, they come back some time later.
Recall(p) ==
    /\ ~On("RebuildGraph") /\ p \in up
    /\ open' = [open EXCEPT ![p] = @ \cup (DeferredAt(p) \ Decided(p))]
    /\ UNCHANGED <<input, sent, up, taken, disk, votes, results>>

\* TLC labels the steps of a counter-example with these names.
Takes(p)    == \E block \in Blocks : TakeBlock(p, block)
Votes(p)    == \E t \in open[p] : Vote(p, t)
Receives(p) == \E vote \in sent : Receive(p, vote)
Answers(p)  == \E t \in Positions : Answer(p, t)
Decides(p)  == \E t \in open[p] : Decide(p, t)
Prunes(p)   == \E block \in Blocks : Prune(p, block)
Commits(p)  ==
    \E block \in Blocks : \E txs \in SUBSET (Decided(p) \ stored[p]) : Commit(p, block, txs)

Next ==
    \E p \in Peers :
        \/ Takes(p) \/ Votes(p) \/ Receives(p) \/ Answers(p) \/ Decides(p) \/ Commits(p)
        \/ Prunes(p) \/ Crash(p) \/ Restart(p) \/ Recall(p)

-----------------------------------------------------------------------------
(* Fairness. No message is promised to arrive, but a peer that keeps       *)
(* asking gets a vote which a running voter still has. Each of these steps *)
(* uses up work that only a crash brings back, so one condition does for   *)
(* them all.                                                               *)

Progress ==
    \E p \in up :
        \/ Takes(p) \/ Votes(p) \/ Decides(p)
        \/ \E voter \in up : \E vote \in votes[voter] : vote.voter = voter /\ Receive(p, vote)
        \/ Commit(p, taken[p], Decided(p) \ stored[p])

Fairness == WF_vars(Progress)

-----------------------------------------------------------------------------
(* The properties.                                                         *)

VerdictsAreSerial ==
    \A p \in Peers : \A verdict \in verdicts[p] :
        verdict.outcome.code = serial.codes[verdict.position]

ResolvedStateIsSerial ==
    \A p \in Peers : \A block \in Blocks :
        HasResolved(p, block) =>
            LET state == StateAfter(Keys, versions[p], block) IN
            \A key \in Keys : Holds(p, NamespaceOf[key]) => state[key] = serial.states[block][key]

PeersAgree ==
    \A p, q \in Peers : \A mine \in verdicts[p] : \A theirs \in verdicts[q] :
        mine.position = theirs.position => mine.outcome = theirs.outcome

\* Once any peer has applied a write of a transaction, no peer that is done with
\* it lacks a value that it wrote.
AppliedEverywhereOrNowhere ==
    \A t \in {v.position : v \in UNION {versions[p] : p \in Peers}} : \A q \in Peers :
        t \in Decided(q) \/ HasResolved(q, BlockOf(t)) =>
            \A write \in WritesOf(ledger[t]) :
                write.value # Keep /\ Holds(q, NamespaceOf[write.key]) =>
                    \E v \in versions[q] : v.position = t /\ v.key = write.key

VotesNeverChange ==
    \A a, b \in sent : a.position = b.position /\ a.voter = b.voter => a = b

AllIsStored ==
    /\ \A t \in Positions : \E p \in Peers : t \in stored[p]
    /\ \A p \in Peers : \A block \in Blocks : HasResolved(p, block)

\* However many crashes there are, provided that they end.
EveryTransactionIsDecided == <>[](up = Peers) => <>[]AllIsStored
=============================================================================
