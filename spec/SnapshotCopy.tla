---------------------------- MODULE SnapshotCopy ----------------------------
(***************************************************************************)
(* Moving a chaincode from its owner, the giver, to a taker, while blocks  *)
(* keep coming. The taker is a new peer in a split, and a member of the    *)
(* cluster in a merge.                                                     *)
(*                                                                         *)
(*          Begin            Install            FixHandOver                *)
(*   idle --------> copying --------> installed -----------> handing over  *)
(*    ^             Fetch, Save       CatchUp, Fence         CatchUp,      *)
(*    |                                                      Adopt         *)
(*    +-------------------------- Finish ------------------------+         *)
(*                                                                         *)
(* Deferred shows that peers which hold Serial's state reach Serial's      *)
(* verdicts. So here a verdict is given, and may come after any delay; the *)
(* burden is to show that whoever votes does hold Serial's state and ids.  *)
(* Each peer merges writes into its own store, so a bad copy stays bad.    *)
(*                                                                         *)
(* Every action's arguments fix the next state, so that a recorded run can *)
(* be checked event by event.                                              *)
(***************************************************************************)
EXTENDS VersionedStore

(*
  @typeAlias: move = { number: Int, phase: Str, giver: Int, taker: Int, asOf: Int, last: Int };
  @typeAlias: staging = { cursor: Int, saved: Int, entries: Set($version) };
*)
SnapshotCopyTypes == TRUE

CONSTANTS
    \* @type: Set(Int);
    Peers,
    \* The peers that are in the cluster from the start.
    \* @type: Set(Int);
    Founders,
    \* The chaincode's first owner, and then the taker of each move.
    \* @type: Seq(Int);
    Route,
    \* The chaincode's keys.
    \* @type: Set(Int);
    Keys,
    \* Empty, except in the checks which show that a repair is needed.
    \* @type: Set(Str);
    SwitchedOff

Repairs == {"WholeBlock", "ResolvedFirst", "PinnedView", "CopyIds", "ResumeSameBlock", "Digest",
            "AgreedHandOver"}

ASSUME Route[1] \in Founders /\ Founders \subseteq Peers /\ SwitchedOff \subseteq Repairs

On(repair) == repair \notin SwitchedOff

\* All of these are on disk, but for the part of `staging` beyond `saved`.
VARIABLES
    \* The input, with only this chaincode's writes. It never changes.
    \* @type: Seq($tx);
    ledger,
    \* What Serial makes of it.
    \* @type: { codes: Seq(Str), states: Int -> (Int -> $entry) };
    serial,
    \* The peers that take blocks.
    \* @type: Set(Int);
    members,

    \* For each peer: the last block that it has committed, whole or in part,
    \* @type: Int -> Int;
    height,
    \* the positions whose ids it has indexed,
    \* @type: Int -> Set(Int);
    indexed,
    \* whose vote it counts for the chaincode in each block,
    \* @type: Int -> (Int -> Int);
    voter,
    \* and the block that it has promised not to pass until it knows that anew.
    \* @type: Int -> Int;
    fence,

    \* Its partition for the chaincode, and the positions that are settled in it.
    \* @type: Int -> Set($version);
    versions,
    \* @type: Int -> Set(Int);
    settled,

    \* The move in hand: a copy as of block `asOf`, and `last`, the giver's last block.
    \* @type: $move;
    move,
    \* What the taker has of the keys up to `cursor`. No query or vote sees it.
    \* @type: $staging;
    staging

input     == <<ledger, serial>>
chain     == <<members, height, indexed>>
plan      == <<voter, fence>>
partition == <<versions, settled>>
vars      == <<input, chain, plan, partition, move, staging>>

Positions      == DOMAIN ledger
BlockOf(t)     == ledger[t].block
Blocks         == {BlockOf(t) : t \in Positions}
Through(block) == {t \in Positions : BlockOf(t) <= block}

giver == move.giver
taker == move.taker

IsInstalled == move.phase \in {"installed", "handing over"}

HasResolved(p, block) == Through(block) \subseteq settled[p]

\* @type: $staging;
NothingStaged == [cursor |-> None, saved |-> None, entries |-> {}]

\* @type: Seq($tx) => Bool;
InitWith(txs) ==
    LET blocks == {txs[t].block : t \in DOMAIN txs} IN
    /\ ledger = txs
    /\ serial = [codes  |-> SerialCodes(Keys, txs),
                 states |-> [block \in blocks |-> SerialState(Keys, txs, block)]]
    /\ members = Founders
    /\ height   = [p \in Peers |-> 0]
    /\ indexed  = [p \in Peers |-> {}]
    /\ voter    = [p \in Peers |-> [block \in blocks |-> Route[1]]]
    /\ fence    = [p \in Peers |-> None]
    /\ versions = [p \in Peers |-> {}]
    /\ settled  = [p \in Peers |-> {}]
    /\ move = [number |-> 1, phase |-> "idle", giver |-> Route[1], taker |-> None,
               asOf |-> None, last |-> None]
    /\ staging = NothingStaged

-----------------------------------------------------------------------------
(* The cluster's ordinary work. A transaction that is committed and not    *)
(* settled is deferred.                                                    *)

Commit(p, block) ==
    /\ p \in members /\ block = height[p] + 1
    /\ fence[p] # None /\ On("AgreedHandOver") => block <= fence[p]
    /\ height' = [height EXCEPT ![p] = block]
    /\ indexed' = [indexed EXCEPT ![p] = @ \cup {t \in Positions : BlockOf(t) = block}]
    /\ UNCHANGED <<input, members, plan, partition, move, staging>>

WriteSameKey(u, t) == KeysOf(WritesOf(ledger[u])) \cap KeysOf(WritesOf(ledger[t])) # {}

Settle(p, t) ==
    /\ t \notin settled[p] /\ BlockOf(t) <= height[p]
    /\ \A u \in Positions \ settled[p] : u < t => ~WriteSameKey(u, t)
    /\ settled' = [settled EXCEPT ![p] = @ \cup {t}]
    /\ LET tx   == ledger[t]
           view == [Genesis(Keys).view EXCEPT !.latest = StateBefore(Keys, versions[p], tx)]
       IN  versions' = [versions EXCEPT ![p] =
               IF serial.codes[t] = Valid THEN @ \cup VersionsWrittenBy(view, tx) ELSE @]
    /\ UNCHANGED <<input, chain, plan, move, staging>>

\* A peer votes only once it has caught up with every block of the earlier owners.
Resolve(p, t) ==
    /\ p = giver \/ (p = taker /\ IsInstalled)
    /\ voter[p][BlockOf(t)] = p
    /\ \A u \in Positions \ settled[p] : u < t => voter[p][BlockOf(u)] = p
    /\ Settle(p, t)

-----------------------------------------------------------------------------
(* The copy.                                                               *)

\* The paper finds the keys by a scan of an index that stops short of the block.
\* @type: $version => Bool;
IsListed(v) ==
    On("WholeBlock") \/ \E old \in versions[giver] : old.key = v.key /\ old.block < move.asOf

\* What the giver would send now. Pinned, it is the same whenever it is read.
Offered ==
    LET seen == IF On("PinnedView") THEN ThroughBlock(versions[giver], move.asOf)
                ELSE versions[giver]
    IN  {v \in Live(seen, move.asOf) : IsListed(v)}

\* The giver has no history from before it became the owner.
CanCopyAsOf(block) ==
    /\ move.last <= block /\ block <= height[giver]
    /\ On("ResolvedFirst") => HasResolved(giver, block)

Begin(block) ==
    /\ move.phase = "idle" /\ move.number < Len(Route) /\ CanCopyAsOf(block)
    /\ move' = [move EXCEPT !.phase = "copying", !.taker = Route[move.number + 1], !.asOf = block]
    /\ UNCHANGED <<input, chain, plan, partition, staging>>

Page(lastKey) == {v \in Offered : staging.cursor < v.key /\ v.key <= lastKey}

\* @type: (Int, Set($version)) => Bool;
Stage(lastKey, page) ==
    /\ move.phase = "copying"
    /\ staging' = [staging EXCEPT !.cursor = lastKey, !.entries = @ \cup page]
    /\ UNCHANGED <<input, chain, plan, partition, move>>

\* The taker names the block and its cursor, so the giver has nothing to remember.
Fetch(lastKey) == lastKey > staging.cursor /\ Stage(lastKey, Page(lastKey))

Save ==
    /\ staging.saved < staging.cursor
    /\ staging' = [staging EXCEPT !.saved = staging.cursor]
    /\ UNCHANGED <<input, chain, plan, partition, move>>

IsFetched     == move.phase = "copying" /\ staging.cursor = Max(Keys)
DigestMatches == On("Digest") => staging.entries = Offered

Reject ==
    /\ IsFetched /\ ~DigestMatches
    /\ staging' = NothingStaged
    /\ UNCHANGED <<input, chain, plan, partition, move>>

\* One atomic write. A member has the ids and the plan already, and must have
\* reached the block; a new peer gets them with the state, and starts there.
Install ==
    /\ IsFetched /\ DigestMatches
    /\ versions' = [versions EXCEPT ![taker] = staging.entries]
    /\ settled' = [settled EXCEPT ![taker] = Through(move.asOf)]
    /\ IF taker \in members
       THEN height[taker] >= move.asOf /\ UNCHANGED <<chain, voter>>
       ELSE /\ members' = members \cup {taker}
            /\ height' = [height EXCEPT ![taker] = move.asOf]
            /\ indexed' = [indexed EXCEPT ![taker] =
                              IF On("CopyIds") THEN indexed[giver] \cap Through(move.asOf) ELSE {}]
            /\ voter' = [voter EXCEPT ![taker] = voter[giver]]
    /\ move' = [move EXCEPT !.phase = "installed"]
    /\ staging' = NothingStaged
    /\ UNCHANGED <<input, fence>>

\* The taker follows the giver's verdicts. It needs no votes, so nobody keeps any for it.
CatchUp(t) ==
    /\ IsInstalled /\ t \in settled[giver]
    /\ Settle(taker, t)

-----------------------------------------------------------------------------
(* The hand-over. Every member counts the chaincode's votes, so all must   *)
(* change owners at the same block, and none may have passed it unawares.  *)

\* A fence some way ahead lets the peer go on while the others set theirs.
Fence(p, block) ==
    /\ move.phase = "installed" /\ p \in members /\ fence[p] = None
    /\ block >= height[p] /\ block >= move.asOf
    /\ fence' = [fence EXCEPT ![p] = block]
    /\ UNCHANGED <<input, chain, voter, partition, move, staging>>

FixHandOver ==
    /\ move.phase = "installed" /\ \A p \in members : fence[p] # None
    /\ move' = [move EXCEPT !.phase = "handing over", !.last = Max({fence[p] : p \in members})]
    /\ UNCHANGED <<input, chain, plan, partition, staging>>

Adopt(p) ==
    /\ move.phase = "handing over" /\ fence[p] # None
    /\ LET last == IF On("AgreedHandOver") THEN move.last ELSE height[p]
       IN  voter' = [voter EXCEPT ![p] =
                        [block \in Blocks |-> IF block > last THEN taker ELSE voter[p][block]]]
    /\ fence' = [fence EXCEPT ![p] = None]
    /\ UNCHANGED <<input, chain, partition, move, staging>>

\* The giver drops its partition once the taker has all that is in it.
Finish ==
    /\ move.phase = "handing over" /\ \A p \in members : fence[p] = None
    /\ HasResolved(taker, move.last)
    /\ versions' = [versions EXCEPT ![giver] = {}]
    /\ settled' = [settled EXCEPT ![giver] = {}]
    /\ move' = [move EXCEPT !.number = @ + 1, !.phase = "idle", !.giver = taker, !.taker = None,
                            !.asOf = None]
    /\ UNCHANGED <<input, chain, plan, staging>>

-----------------------------------------------------------------------------
(* Faults. Any crash but the taker's during a copy loses nothing, and is   *)
(* only a delay.                                                           *)

CrashTaker ==
    /\ move.phase = "copying"
    /\ staging' = [staging EXCEPT !.cursor = staging.saved,
                                  !.entries = {v \in @ : v.key <= staging.saved}]
    /\ UNCHANGED <<input, chain, plan, partition, move>>

\* The copy's block is given up for another, and what was staged goes with it.
StartAgain(block) ==
    /\ move.phase = "copying" /\ block # move.asOf /\ CanCopyAsOf(block)
    /\ move' = [move EXCEPT !.asOf = block]
    /\ staging' = IF On("ResumeSameBlock") THEN NothingStaged ELSE staging
    /\ UNCHANGED <<input, chain, plan, partition>>

LosePage(lastKey) == lastKey > staging.cursor /\ Stage(lastKey, {})

-----------------------------------------------------------------------------
(* TLC labels the steps of a counter-example with these names.             *)

Commits(p)  == \E block \in Blocks : Commit(p, block)
Resolves(p) == \E t \in Positions : Resolve(p, t)
Fences(p)   == \E block \in Blocks : Fence(p, block)
Begins      == \E block \in Blocks : Begin(block)
CatchesUp   == \E t \in Positions : CatchUp(t)
StartsAgain == \E block \in Blocks : StartAgain(block)

Fault == CrashTaker \/ StartsAgain \/ \E key \in Keys : LosePage(key)

Progress ==
    \/ \E p \in Peers : Commits(p) \/ Resolves(p) \/ Fences(p) \/ Adopt(p)
    \/ \E key \in Keys : Fetch(key)
    \/ Begins \/ Save \/ Reject \/ Install \/ CatchesUp \/ FixHandOver \/ Finish

AllIsDone ==
    /\ move.number = Len(Route) /\ settled[giver] = Positions
    /\ \A p \in members : height[p] = Max(Blocks)

Next == Progress \/ Fault \/ (AllIsDone /\ UNCHANGED vars)

\* Each step uses up work that only a fault brings back, so one condition does for all.
Fairness == WF_vars(Progress)

-----------------------------------------------------------------------------
(* The properties.                                                         *)

\* @type: (Int, Int) => Bool;
HasSerialState(p, block) == StateAfter(Keys, versions[p], block) = serial.states[block]

CopyIsStateAtItsBlock == IsInstalled => HasSerialState(taker, move.asOf)

StagedIsOfOneBlock ==
    \A v \in staging.entries : v.entry = serial.states[move.asOf][v.key]

\* At its resolved height, whoever holds the chaincode has Serial's state.
ResolvedStateIsSerial ==
    \A p \in Peers : \A block \in Blocks :
        HasResolved(p, block) /\ (block + 1 \in Blocks => ~HasResolved(p, block + 1))
            => HasSerialState(p, block)

EveryIdIsKnown == \A p \in members : indexed[p] = Through(height[p])

\* All who have taken a block count the same member's vote in it, and no other votes.
OneVoterPerBlock ==
    \A block \in Blocks : \A p, q \in {m \in members : height[m] >= block} :
        voter[p][block] = voter[q][block] /\ voter[p][block] \in members

\* However many faults there are, provided that they end.
EveryMoveEnds == <>[][~Fault]_vars => <>[]AllIsDone
=============================================================================
