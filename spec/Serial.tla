------------------------------- MODULE Serial -------------------------------
(***************************************************************************)
(* Fabric's validator (capability V2_0 and later), one transaction after   *)
(* another. This is the only definition of "correct": every other model    *)
(* must give the codes and the state that `Run` gives.                     *)
(*                                                                         *)
(* The first half is the rules, which judge one transaction from a `view`. *)
(* The other models use the same rules, and differ in how they come by     *)
(* their views. The second half keeps the true view from block to block.   *)
(***************************************************************************)
EXTENDS Ledger, SequencesExt

(*
  @typeAlias: view = {
      config: Int, prior: Int -> $entry, latest: Int -> $entry,
      updated: Set(Int), blocked: Set(Int), usedIds: Set(Int), heldIds: Set(Int) };
  @typeAlias: outcome = { rank: Int, code: Str };
  @typeAlias: run = { view: $view, block: Int, blockIds: Set(Int), codes: Seq(Str) };

  A view is all that the rules can see:
    config   the configuration in force
    prior    the state at the end of the previous block
    latest   that, with the valid writes of this block so far
    updated  the keys that those writes changed or deleted
    blocked  the keys whose policy an endorsed transaction of this block set
    usedIds  the ids in earlier blocks, whatever their codes
    heldIds  the ids of this block's endorsed transactions so far
*)
SerialTypes == TRUE

-----------------------------------------------------------------------------
(* The order of checks. A transaction gets the code of its failure of      *)
(* lowest rank, so its parts can be judged apart and in any order.         *)
(* Fabric visits namespaces at random for definitions and policies; we put *)
(* every missing definition first.                                         *)

EnvelopeRank      == 1
UsedIdRank        == 2
StructureRank     == 3
DefinitionRank    == 4
PolicyRank        == 5
HeldIdRank        == 6
WriteSetRank      == 7
ReadRank(i)       == 5 + 3 * i \* Of the i-th part, counting from 1.
RangeRank(i)      == 6 + 3 * i
HashedReadRank(i) == 7 + 3 * i

\* @type: $outcome;
Pass == [rank |-> 1000000, code |-> Valid]

\* @type: (Bool, Int, Str) => Set($outcome);
FailsIf(condition, rank, code) == IF condition THEN {[rank |-> rank, code |-> code]} ELSE {}

\* The outcome that counts among some failures, or among some votes.
\* @type: Set($outcome) => $outcome;
First(outcomes) ==
    CHOOSE first \in outcomes \cup {Pass} : \A other \in outcomes : first.rank <= other.rank

-----------------------------------------------------------------------------
(* Endorsement. Definitions and key policies come from the prior state, so *)
(* a change to either governs from the next block on.                      *)

\* @type: ($view, $part) => Set(Int);
Definition(view, part) == {view.prior[key].value : key \in part.definition} \ {None}

\* @type: ($view, $part) => Bool;
IsDefined(view, part) == part.definition = {} \/ Definition(view, part) \ part.unusable # {}

\* A key's own policy replaces the namespace's. None stands for the namespace's
\* policy under any definition, and a definition's value for that one alone.
\* @type: ($view, $part) => Set(Int);
RequiredPolicies(view, part) ==
    LET ofKeys == {view.prior[key].policy : key \in KeysOf(part.writes)}
    IN  IF ofKeys = {} \/ None \in ofKeys
        THEN ofKeys \cup {None} \cup Definition(view, part)
        ELSE ofKeys

\* @type: ($view, $part) => Bool;
IsEndorsed(view, part) ==
    /\ \A key \in KeysOf(part.writes) : key \notin view.blocked
    /\ \A policy \in RequiredPolicies(view, part) : policy \notin part.unmet

-----------------------------------------------------------------------------
(* Conflicts. Any update earlier in the block fails a read, even deleting  *)
(* a key that was absent. A range only compares results.                   *)

\* @type: ($view, $read) => Bool;
IsStale(view, read) == read.key \in view.updated \/ read.version # view.latest[read.key].version

\* @type: ($view, $range) => Set($read);
Scan(view, range) ==
    {Read(key, view.latest[key].version) :
        key \in {k \in DOMAIN view.latest : Covers(range, k) /\ Exists(view.latest[k])}}

-----------------------------------------------------------------------------
(* The verdict.                                                            *)

\* The checks that belong to no namespace.
\* @type: ($view, $tx) => Set($outcome);
CommonFailures(view, tx) ==
    IF tx.isConfig THEN {} ELSE
         (IF view.config \in tx.revokedIn
          THEN FailsIf(TRUE, EnvelopeRank, "BAD_CREATOR_SIGNATURE")
          ELSE FailsIf(tx.envelope # Valid, EnvelopeRank, tx.envelope))
    \cup FailsIf(tx.id \in view.usedIds, UsedIdRank, "DUPLICATE_TXID")
    \cup FailsIf(tx.structure # Valid, StructureRank, tx.structure)
    \cup FailsIf(tx.id \in view.heldIds, HeldIdRank, "DUPLICATE_TXID")
    \cup FailsIf(tx.writeSet # Valid, WriteSetRank, tx.writeSet)

\* @type: ($view, $part) => Set($outcome);
EndorsementFailures(view, part) ==
    IF ~NeedsEndorsement(part) THEN {}
    ELSE IF ~IsDefined(view, part) THEN FailsIf(TRUE, DefinitionRank, "INVALID_CHAINCODE")
    ELSE FailsIf(~IsEndorsed(view, part), PolicyRank, "ENDORSEMENT_POLICY_FAILURE")

\* The checks of the i-th part. They look only at its keys and its definition.
\* @type: ($view, $tx, Int) => Set($outcome);
PartFailures(view, tx, i) ==
    LET part == tx.parts[i] IN
         EndorsementFailures(view, part)
    \cup FailsIf(\E read \in part.reads : IsStale(view, read),
                 ReadRank(i), "MVCC_READ_CONFLICT")
    \cup FailsIf(\E range \in part.ranges : Scan(view, range) # range.found,
                 RangeRank(i), "PHANTOM_READ_CONFLICT")
    \cup FailsIf(\E read \in part.hashedReads : IsStale(view, read),
                 HashedReadRank(i), "MVCC_READ_CONFLICT")

\* @type: ($view, $tx) => Set($outcome);
Failures(view, tx) ==
    CommonFailures(view, tx) \cup UNION {PartFailures(view, tx, i) : i \in DOMAIN tx.parts}

\* @type: ($view, $tx) => $outcome;
Verdict(view, tx) == LET failures == Failures(view, tx) IN First(failures)

-----------------------------------------------------------------------------
(* What a transaction leaves behind. Even an invalid one may block keys or *)
(* hold its id for the rest of its block.                                  *)

\* Setting a key's policy blocks the key once that namespace is endorsed,
\* whatever happens in other namespaces or at later ranks.
\* @type: ($view, $tx) => Set(Int);
KeysBlockedBy(view, tx) ==
    IF First(CommonFailures(view, tx)).rank < DefinitionRank THEN {}
    ELSE UNION {KeysOf({write \in part.writes : write.policy \notin {Keep, Lose}}) :
                    part \in {p \in PartsOf(tx) : EndorsementFailures(view, p) = {}}}

\* @type: ($tx, $outcome) => Bool;
HoldsId(tx, verdict) == tx.id # None /\ verdict.rank > PolicyRank

\* A policy written alone to an absent key does nothing at all.
\* @type: ($entry, $write) => Bool;
TakesEffect(old, write) == write.value # Keep \/ Exists(old)

\* The entry after a write that takes effect. Any update renews the lifetime.
\* @type: ($entry, $write, $tx) => $entry;
Merge(old, write, tx) ==
    IF write.value = None THEN Absent ELSE [
        version |-> tx.position,
        value   |-> IF write.value = Keep THEN old.value ELSE write.value,
        policy  |-> IF write.policy = Keep THEN old.policy
                    ELSE IF write.policy = Lose THEN None ELSE write.policy,
        expires |-> IF write.blocksToLive = None THEN None
                    ELSE tx.block + write.blocksToLive + 1 ]

\* The new entry of each key that `tx` updates if it is valid.
\* @type: ($view, $tx) => (Int -> $entry);
Updates(view, tx) ==
    LET writes == {write \in WritesOf(tx) : TakesEffect(view.latest[write.key], write)}
    IN  [key \in KeysOf(writes) |->
            Merge(view.latest[key], CHOOSE write \in writes : write.key = key, tx)]

-----------------------------------------------------------------------------
(* The validator. A `run` is its state between two transactions.           *)

\* About to judge `block`, with the given state, ids and configuration.
\* @type: (Int, Int -> $entry, Set(Int), Int) => $run;
StartAt(block, state, usedIds, config) == [
    view     |-> [config |-> config, prior |-> state, latest |-> state,
                  updated |-> {}, blocked |-> {}, usedIds |-> usedIds, heldIds |-> {}],
    block    |-> block,
    blockIds |-> {},
    codes    |-> <<>> ]

\* @type: Set(Int) => $run;
Genesis(keys) == StartAt(1, [key \in keys |-> Absent], {}, None)

\* @type: ($view, $tx) => $view;
ViewAfter(view, tx) ==
    LET verdict == Verdict(view, tx)
        updates == Updates(view, tx)
        keys    == IF verdict = Pass THEN DOMAIN updates ELSE {}
    IN  [view EXCEPT
            !.config  = IF tx.isConfig THEN tx.block ELSE @,
            !.latest  = Indexed([key \in DOMAIN view.latest |->
                            IF key \in keys THEN updates[key] ELSE view.latest[key]]),
            !.updated = @ \cup keys,
            !.blocked = @ \cup KeysBlockedBy(view, tx),
            !.heldIds = IF HoldsId(tx, verdict) THEN @ \cup {tx.id} ELSE @]

\* @type: ($run, $tx) => $run;
Validate(run, tx) == [run EXCEPT
    !.view     = ViewAfter(run.view, tx),
    !.blockIds = (@ \cup {tx.id}) \ {None},
    !.codes    = Append(@, Verdict(run.view, tx).code)]

\* The end of a block removes the private data whose time is up.
\* @type: ($view, Int, Set(Int)) => $view;
ViewAfterBlock(view, block, blockIds) ==
    LET state == Indexed([key \in DOMAIN view.latest |->
                     IF view.latest[key].expires = block THEN Absent ELSE view.latest[key]])
    IN  StartAt(block + 1, state, view.usedIds \cup blockIds, view.config).view

\* @type: $run => $run;
EndBlock(run) == [run EXCEPT
    !.view     = ViewAfterBlock(run.view, run.block, run.blockIds),
    !.block    = @ + 1,
    !.blockIds = {}]

\* Blocks are numbered without gaps, and none is empty.
\* @type: ($run, $tx) => $run;
Reach(run, tx) == IF tx.block = run.block THEN run ELSE EndBlock(run)

\* Judges whole blocks. The result's `codes` has one code for each transaction,
\* and its `view.prior` is the state after the last block.
\* @type: ($run, Seq($tx)) => $run;
Run(start, txs) ==
    LET \* @type: ($run, $tx) => $run;
        Step(run, tx) == LET reached == Reach(run, tx) IN Validate(reached, tx)
        \* Apalache copies an argument to each of its uses, unless it has a name.
        judged == FoldLeft(Step, start, txs)
    IN  IF txs = <<>> THEN start ELSE EndBlock(judged)

-----------------------------------------------------------------------------
(* What the other models compare themselves with, for a `ledger` that      *)
(* starts at position 1 and block 1 on an empty state.                     *)

\* @type: (Set(Int), Seq($tx)) => Seq(Str);
SerialCodes(keys, ledger) == Run(Genesis(keys), ledger).codes

\* @type: (Set(Int), Seq($tx), Int) => (Int -> $entry);
SerialState(keys, ledger, block) ==
    LET \* @type: $tx => Bool;
        IsIncluded(tx) == tx.block <= block
        included == SelectSeq(ledger, IsIncluded)
    IN  Run(Genesis(keys), included).view.prior

\* The view from which the transaction at `position` is judged.
\* @type: (Set(Int), Seq($tx), Int) => $view;
SerialView(keys, ledger, position) ==
    LET \* @type: ($run, $tx) => $run;
        Step(run, tx) == LET reached == Reach(run, tx) IN
                         IF tx.position > position THEN run
                         ELSE IF tx.position = position THEN reached
                         ELSE Validate(reached, tx)
    IN  FoldLeft(Step, Genesis(keys), ledger).view
=============================================================================
