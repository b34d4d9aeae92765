-------------------------- MODULE PipelineInduction --------------------------
(***************************************************************************)
(* Why Pipeline is safe, as an invariant that every step preserves.        *)
(* Apalache checks that it holds at the start, that one step from any      *)
(* state that satisfies it keeps it, and that it implies the properties.   *)
(* That covers runs of any length, with any number of crashes and of looks *)
(* in progress, at the sizes that the configuration fixes.                 *)
(*                                                                         *)
(* The rules are left open: a transaction touches any keys, and has any    *)
(* verdict, updates and claims. Whatever those are, it sees just what      *)
(* Serial would show it, and the store ends as Serial's does. The real     *)
(* rules are a function of that view, so the codes are Serial's too.       *)
(***************************************************************************)
EXTENDS Pipeline

VARIABLES
    \* @type: Int -> { written: Set(Int), read: Set(Int), defined: Set(Int) };
    touched, \* The keys of each transaction,
    \* @type: Int -> $result;
    due,     \* what the rules make of it,
    \* @type: $history;
    history  \* and Serial's views and states under those rules. None of these changes.

\* Apalache puts these in place of the operators that they are named after.
OVERRIDE_WrittenKeys(p)    == touched[p].written
OVERRIDE_ReadKeys(p)       == touched[p].read
OVERRIDE_ScannedKeys(p)    == touched[p].read
OVERRIDE_DefinitionKeys(p) == touched[p].defined

\* @type: ($view, $tx) => $outcome;
OVERRIDE_Verdict(view, tx) ==
    LET result == due[tx.position] IN
    IF result.code = Valid THEN Pass
    ELSE [code |-> result.code, rank |-> IF result.holdsId THEN WriteSetRank ELSE PolicyRank]

\* @type: ($view, $tx) => (Int -> $entry);
OVERRIDE_Updates(view, tx) == due[tx.position].updates

\* @type: ($view, $tx) => Set(Int);
OVERRIDE_KeysBlockedBy(view, tx) == due[tx.position].blocks

OVERRIDE_History == history

-----------------------------------------------------------------------------
(* The invariant.                                                          *)

BlocksAreInOrder ==
    /\ {durable, evicted, committed, admitted, configured} \subseteq Blocks \cup {0}
    /\ durable <= committed /\ evicted <= committed /\ committed <= admitted
    /\ \A b \in Blocks : \/ preparedUnder[b] = Newest({c \in ConfigBlocks : c < b})
                         \/ preparedUnder[b] = NotPrepared /\ b > admitted
    /\ \A p \in Positions : /\ status[p] \in {"unseen", "waiting", "running", "decided", "finished"}
                            /\ status[p] = "unseen" <=> BlockOf(p) > admitted
                            /\ BlockOf(p) <= committed => status[p] = "finished"

\* Those that `p` must follow, in chains: the writers of a key, or the copies of its id.
\* Only the newest of a chain needs an edge, because it follows the rest.
ChainIsKept(p, chain) ==
    \A q \in chain : q < p /\ ~IsDecided(q) /\ status[p] # "unseen" =>
        /\ ~IsDecided(p)
        /\ q \in waitsFor[p] \/ \E r \in chain : q < r /\ r < p

EdgesKeepOrder ==
    \A p \in Positions :
        /\ waitsFor[p] \subseteq Positions
        /\ \A key \in Keys : key \in PriorKeys(p) \cup LatestKeys(p) => ChainIsKept(p, WritersOf(key))
        /\ \A id \in Ids : ledger[p].id = id =>
               ChainIsKept(p, {q \in UsesOf(id) : BlockOf(q) = BlockOf(p)})

DueResults == [p \in Positions |-> IF IsDecided(p) THEN due[p] ELSE Undecided]

Updaters(key) == {w \in Positions : IsDecided(w) /\ key \in DOMAIN due[w].updates}

\* Between them, the dirty state and the store hold every decided update.
NoVersionIsLost ==
    \A key \in Keys :
        /\ dirty[key] = {w \in Updaters(key) : BlockOf(w) > evicted}
        /\ \A w \in Updaters(key) : BlockOf(w) <= committed => w \in store[key]
        /\ \A w \in store[key] :
               w \in Updaters(key) /\ (BlockOf(w) <= committed \/ IsCommitting(BlockOf(w)))

NoIdIsLost ==
    \A id \in Ids :
        LET inFlight == {p \in UsesOf(id) :
                            BlockOf(p) > evicted /\ preparedUnder[BlockOf(p)] # NotPrepared}
        IN  /\ storeIds[id] = Earliest({p \in UsesOf(id) : BlockOf(p) <= committed})
            /\ dirtyIds[id] \in inFlight \cup {None}
            /\ \A p \in inFlight : storeIds[id] # None \/ (dirtyIds[id] # None /\ dirtyIds[id] <= p)

\* The transactions that a question is about.
\* @type: $question => Set(Int);
Subjects(question) ==
    {w \in IF question.kind = "id" THEN UsesOf(question.key) ELSE Updaters(question.key) :
        IF question.kind = "latest" THEN w < question.reader
        ELSE BlockOf(w) < BlockOf(question.reader)}

\* Any earlier use of an id will do.
\* @type: $sight => Bool;
IsTrue(sight) ==
    IF sight.question.kind = "id" /\ sight.writer # None
    THEN sight.writer \in Subjects(sight.question)
    ELSE sight.writer = Newest(Subjects(sight.question))

\* A hit is the true answer. After a miss the store has the true answer, and keeps it.
SightsAreTrue ==
    /\ \A sight \in dirtySights :
           /\ IsInHand(sight.question.reader)
           /\ sight.question \in QuestionsOf(sight.question.reader)
           /\ IF sight.writer # None THEN IsTrue(sight)
              ELSE IsTrue(Sight(sight.question, InStore(sight.question)))
    /\ \A sight \in storeSights :
           \E first \in dirtySights :
               first.question = sight.question /\ (first.writer = None => IsTrue(sight))

\* @type: Set($sight) => Bool;
OneSightOfEach(seen) ==
    \A a, b \in seen : a.writer \in Positions \cup {None} /\ (a.question = b.question => a = b)

Inductive ==
    /\ BlocksAreInOrder /\ EdgesKeepOrder /\ results = DueResults
    /\ NoVersionIsLost /\ NoIdIsLost /\ SightsAreTrue
    /\ OneSightOfEach(dirtySights) /\ OneSightOfEach(storeSights)

-----------------------------------------------------------------------------
(* Any ledger, any rules, and any state that satisfies the invariant.      *)

\* @type: Int -> $entry;
OneKeyStored ==
    [key \in Keys |-> IF key = 1 THEN [Absent EXCEPT !.version = 9, !.expires = 1] ELSE Absent]

AnyLedger ==
    \E block \in [Positions -> Blocks], id \in [Positions -> Ids \cup {None}] :
    \E configs \in SUBSET Positions :
        LET Tx(p) == [Transaction(p, block[p], <<>>) EXCEPT !.id = id[p], !.isConfig = p \in configs]
        IN  /\ {block[p] : p \in Positions} = Blocks
            /\ \A p, q \in Positions : p < q => /\ block[p] <= block[q]
                                                /\ block[p] = block[q] => {p, q} \cap configs = {}
            /\ ledger = <<Tx(1), Tx(2), Tx(3)>>

AnyRules ==
    \E written, read, defined, updated, deleted, blocked \in [Positions -> SUBSET Keys] :
    \E valid, holding \in SUBSET Positions, expires \in [Positions -> Blocks \cup {None}] :
        LET Entry(p, key) == IF key \in deleted[p] THEN Absent
                             ELSE [Absent EXCEPT !.version = p, !.expires = expires[p]]
        IN  /\ \A p \in Positions : /\ updated[p] \cup blocked[p] \subseteq written[p]
                                    /\ p \notin valid => updated[p] = {}
                                    /\ expires[p] = None \/ expires[p] >= BlockOf(p)
            /\ touched = [p \in Positions |->
                   [written |-> written[p], read |-> read[p], defined |-> defined[p]]]
            /\ due = [p \in Positions |->
                   [code    |-> IF p \in valid THEN Valid ELSE "any other",
                    updates |-> [key \in updated[p] |-> Entry(p, key)],
                    blocks  |-> blocked[p],
                    holdsId |-> ledger[p].id # None /\ p \in valid \cup holding]]

Given == AnyLedger /\ AnyRules /\ history = HistoryOf(ledger)

Init == Given /\ Idle

AnyState ==
    LET Heights == Blocks \cup {0}
        Writers == Positions \cup {None}
    IN  /\ Given
        /\ configured \in Heights /\ admitted \in Heights
        /\ committed \in Heights /\ evicted \in Heights /\ durable \in Heights
        /\ preparedUnder \in [Blocks -> Heights \cup {NotPrepared}]
        /\ status \in [Positions -> {"unseen", "waiting", "running", "decided", "finished"}]
        /\ waitsFor \in [Positions -> SUBSET Positions]
        /\ results = DueResults
        /\ dirty \in [Keys -> SUBSET Positions] /\ store \in [Keys -> SUBSET Positions]
        /\ dirtyIds \in [Ids -> Writers] /\ storeIds \in [Ids -> Writers]
        \* One question stands for all. The invariant speaks of each by itself, and the
        \* sights of one have no say in those of another or in any other variable.
        /\ \E p \in Positions, kind \in {"prior", "latest", "id"}, key \in Keys \cup Ids :
           \E first, second \in Writers, looks \in 0..2 :
               /\ dirtySights = IF looks > 0 THEN {Sight(Ask(p, kind, key), first)} ELSE {}
               /\ storeSights = IF looks > 1 THEN {Sight(Ask(p, kind, key), second)} ELSE {}
        /\ Inductive

Advance == Next /\ UNCHANGED <<touched, due, history>>
=============================================================================
