------------------------------ MODULE Pipeline ------------------------------
(***************************************************************************)
(* A peer that judges many transactions at once, across blocks, while      *)
(* earlier blocks are still being committed. It must give the codes and    *)
(* the state that Serial gives.                                            *)
(*                                                                         *)
(*   a block        Configure, Prepare, Admit ... Expose, Commit, Evict    *)
(*   a transaction  Dispatch, ReadDirty, ReadStore, Decide, Finish         *)
(*   the store      Checkpoint, Restart                                    *)
(*                                                                         *)
(* Edges only order work: every transaction is judged in full, by Serial's *)
(* rules, from a view that it pieces together from the dirty state and the *)
(* store. Both keep a version for each writer, named by its position.      *)
(*                                                                         *)
(* `Fault` switches one safeguard off, to show that it is needed. To read  *)
(* the protocol itself, take every `Has(...)` as FALSE.                    *)
(***************************************************************************)
EXTENDS Serial

(*
  @typeAlias: question = { reader: Int, kind: Str, key: Int };
  @typeAlias: sight = { question: $question, writer: Int };
  @typeAlias: result = { code: Str, updates: Int -> $entry, blocks: Set(Int), holdsId: Bool };
  @typeAlias: history = { views: Int -> $view, codes: Seq(Str), states: Int -> (Int -> $entry) };
*)
PipelineTypes == TRUE

CONSTANTS
    \* @type: Set(Int);
    Positions,  \* 1..n
    \* @type: Set(Int);
    Blocks,     \* 1..m
    \* @type: Set(Int);
    Keys,
    \* @type: Set(Int);
    Ids,
    \* @type: Int -> $entry;
    StartState, \* What the store holds before block 1,
    \* @type: Set(Int);
    StartIds,   \* and the ids that it has seen.
    \* @type: Int;
    Window,     \* The most blocks that may be admitted and not yet evicted.
    \* @type: Str;
    Fault

VARIABLES
    \* @type: Seq($tx);
    ledger,        \* The input. It never changes.
    \* @type: Int;
    configured,    \* The last configuration block that intake has judged.
    \* @type: Int -> Int;
    preparedUnder, \* The configuration under which each block's signatures were checked.
    \* @type: Int;
    admitted,      \* The last block in the graph.
    \* @type: Int -> Str;
    status,        \* "unseen", "waiting", "running", "decided", "finished"
    \* @type: Int -> Set(Int);
    waitsFor,      \* The edges of the graph.
    \* @type: Set($sight);
    dirtySights,   \* What workers have seen in the dirty state,
    \* @type: Set($sight);
    storeSights,   \* and in the store, for transactions that they are still judging.
    \* @type: Int -> $result;
    results,       \* The code of each decided transaction, and what it leaves behind.
    \* @type: Int -> Set(Int);
    dirty,         \* For each key, the writers whose versions are in the dirty state,
    \* @type: Int -> Set(Int);
    store,         \* and in the store.
    \* @type: Int -> Int;
    dirtyIds,      \* For each id, its first use that the dirty state knows of,
    \* @type: Int -> Int;
    storeIds,      \* and that the store knows of.
    \* @type: Int;
    committed,     \* The last block that is wholly in the store,
    \* @type: Int;
    evicted,       \* that has left the dirty state,
    \* @type: Int;
    durable        \* and that would survive a crash.

\* @type: <<Int, Int -> Int>>;
intake  == <<configured, preparedUnder>>
\* @type: <<Int, Int -> Str, Int -> Set(Int)>>;
graph   == <<admitted, status, waitsFor>>
\* @type: <<Set($sight), Set($sight)>>;
sights  == <<dirtySights, storeSights>>
\* @type: <<Int -> Set(Int), Int -> Int, Int>>;
overlay == <<dirty, dirtyIds, evicted>>
\* @type: <<Int -> Set(Int), Int -> Int, Int, Int>>;
disk    == <<store, storeIds, committed, durable>>
vars    == <<ledger, intake, graph, sights, results, overlay, disk>>

Has(fault) == Fault = fault

-----------------------------------------------------------------------------
(* Facts about the ledger.                                                 *)

\* @type: Set(Int) => Int;
Newest(numbers) == Max(numbers \cup {None})

\* @type: Set(Int) => Int;
Earliest(numbers) ==
    IF numbers = {} THEN None ELSE CHOOSE n \in numbers : \A m \in numbers : n <= m

BlockOf(p)     == IF p = None THEN None ELSE ledger[p].block
TxsOf(block)   == {p \in Positions : ledger[p].block = block}
ConfigBlocks   == {ledger[p].block : p \in {q \in Positions : ledger[q].isConfig}}
UsesOf(id)     == {p \in Positions : ledger[p].id = id}

\* A transaction counts as a writer of every key that it lists, valid or not.
WrittenKeys(p) == KeysOf(WritesOf(ledger[p]))
WritersOf(key) == {p \in Positions : key \in WrittenKeys(p)}

ReadKeys(p) ==
    {read.key : read \in UNION {part.reads \cup part.hashedReads : part \in PartsOf(ledger[p])}}

ScannedKeys(p) ==
    UNION {{key \in Keys : Covers(range, key)} :
              range \in UNION {part.ranges : part \in PartsOf(ledger[p])}}

DefinitionKeys(p) ==
    UNION {part.definition : part \in {t \in PartsOf(ledger[p]) : NeedsEndorsement(t)}}

\* A write reads too: the key's policy, and the half of its entry that it keeps.
PriorKeys(p)  == WrittenKeys(p) \cup DefinitionKeys(p)
LatestKeys(p) == WrittenKeys(p) \cup ReadKeys(p) \cup ScannedKeys(p)

-----------------------------------------------------------------------------
(* Intake. A configuration block needs no state, so it is judged at once,  *)
(* and no later block is prepared until it has been. That is the barrier.  *)

NotPrepared == -1

Configure(block) ==
    /\ block = Earliest({b \in ConfigBlocks : b > configured})
    /\ configured' = block
    /\ UNCHANGED <<ledger, preparedUnder, graph, sights, results, overlay, disk>>

\* Blocks are prepared in any order, so an earlier use of an id may arrive later.
\* @type: (Int -> Int, Int) => (Int -> Int);
WithIdsOf(firstUse, block) ==
    LET ids == {ledger[p].id : p \in TxsOf(block)}
    IN  [id \in Ids |->
            IF id \notin ids THEN firstUse[id]
            ELSE Earliest({p \in UsesOf(id) : BlockOf(p) = block \/ p = firstUse[id]})]

Prepare(block) ==
    /\ block > admitted /\ preparedUnder[block] = NotPrepared
    /\ Has("no barrier") \/ \A b \in ConfigBlocks : b <= block => b <= configured
    /\ preparedUnder' = [preparedUnder EXCEPT
           ![block] = Newest({b \in ConfigBlocks : b < block /\ b <= configured})]
    /\ dirtyIds' = IF Has("no ids in flight") THEN dirtyIds ELSE WithIdsOf(dirtyIds, block)
    /\ UNCHANGED <<ledger, configured, graph, sights, results, dirty, evicted, disk>>

-----------------------------------------------------------------------------
(* Scheduling. For each key that it touches, a transaction waits for the   *)
(* last unfinished writer before it, which waits for the one before that.  *)
(* Nobody waits for a reader, as a reader cannot see later versions.       *)

AwaitedKeys(p) ==
         ReadKeys(p)
    \cup (IF Has("no write edges") THEN {} ELSE WrittenKeys(p))
    \cup (IF Has("no range edges") THEN {} ELSE ScannedKeys(p))
    \cup (IF Has("no definition edges") THEN {} ELSE DefinitionKeys(p))

Blockers(p) ==
    LET NewestOpen(txs) == Newest({q \in txs : q < p /\ status[q] # "finished"})
        twins == IF ledger[p].id = None \/ Has("no id edges") THEN {}
                 ELSE {q \in UsesOf(ledger[p].id) : BlockOf(q) = BlockOf(p)}
    IN  ({NewestOpen(WritersOf(key)) : key \in AwaitedKeys(p)} \cup {NewestOpen(twins)}) \ {None}

\* @type: (Set(Int), Str) => (Int -> Str);
Becoming(txs, new) == [p \in Positions |-> IF p \in txs THEN new ELSE status[p]]

Admit(block) ==
    /\ block = admitted + 1 /\ block <= evicted + Window
    /\ preparedUnder[block] # NotPrepared
    /\ admitted' = block
    /\ status' = Becoming(TxsOf(block), "waiting")
    /\ waitsFor' = [p \in Positions |-> IF BlockOf(p) = block THEN Blockers(p) ELSE waitsFor[p]]
    /\ UNCHANGED <<ledger, intake, sights, results, overlay, disk>>

\* One worker takes a batch, so the batch may hold its own blockers.
Dispatch(batch) ==
    /\ batch # {}
    /\ \A p \in batch : /\ status[p] = "waiting"
                        /\ \A q \in waitsFor[p] : status[q] = "finished" \/ q \in batch
    /\ status' = Becoming(batch, "running")
    /\ UNCHANGED <<ledger, intake, admitted, waitsFor, sights, results, overlay, disk>>

\* The scheduler learns of verdicts some time after they are published.
Finish(batch) ==
    /\ batch # {}
    /\ \A p \in batch : status[p] = "decided"
    /\ status' = Becoming(batch, "finished")
    /\ UNCHANGED <<ledger, intake, admitted, waitsFor, sights, results, overlay, disk>>

IsDecided(p) == status[p] \in {"decided", "finished"}

\* A worker reaches a transaction once it has judged the blockers in its batch.
IsInHand(p) == status[p] = "running" /\ \A q \in waitsFor[p] : IsDecided(q)

-----------------------------------------------------------------------------
(* Reading. A worker asks who wrote a key last before the reader's block   *)
(* ("prior") or before the reader ("latest"), and who used its "id" in an  *)
(* earlier block. A scan asks about every key that it covers.              *)
(*                                                                         *)
(* It looks in the dirty state and then in the store, and anything can     *)
(* happen in between. A look that it has not taken by the time of Decide   *)
(* is taken then: a worker may skip those that cannot change its verdict.  *)

\* @type: (Int, Str, Int) => $question;
Ask(p, kind, key) == [reader |-> p, kind |-> kind, key |-> key]

QuestionsOf(p) ==
         {Ask(p, "prior", key) : key \in PriorKeys(p)}
    \cup {Ask(p, "latest", key) : key \in LatestKeys(p)}
    \cup {Ask(p, "id", id) : id \in {ledger[p].id} \ {None}}

\* @type: ($question, Int) => Bool;
MaySee(question, writer) ==
    /\ ~(Has("no tombstones") /\ ~Exists(results[writer].updates[question.key]))
    /\ \/ BlockOf(writer) < BlockOf(question.reader)
       \/ writer < question.reader /\ (question.kind = "latest" \/ Has("latest policies"))
       \/ Has("one dirty version")

\* @type: $question => Int;
InDirty(question) ==
    IF question.kind # "id" THEN Newest({w \in dirty[question.key] : MaySee(question, w)})
    ELSE IF BlockOf(dirtyIds[question.key]) < BlockOf(question.reader) THEN dirtyIds[question.key]
    ELSE None

\* @type: $question => Int;
InStore(question) ==
    IF question.kind = "id" THEN storeIds[question.key] ELSE Newest(store[question.key])

\* @type: ($question, Int) => $sight;
Sight(question, writer) == [question |-> question, writer |-> writer]

\* @type: (Set($sight), Set($question)) => Set($sight);
Without(seen, questions) == {sight \in seen : sight.question \notin questions}

\* @type: (Set($question), Set($question)) => Bool;
Includes(all, some) == some \subseteq all

ReadDirty(p, questions) ==
    /\ IsInHand(p) /\ Includes(QuestionsOf(p), questions)
    /\ dirtySights' = Without(dirtySights, questions) \cup {Sight(q, InDirty(q)) : q \in questions}
    /\ storeSights' = IF Has("store first") THEN storeSights ELSE Without(storeSights, questions)
    /\ UNCHANGED <<ledger, intake, graph, results, overlay, disk>>

ReadStore(p, questions) ==
    /\ IsInHand(p)
    /\ Has("store first") \/ Includes({sight.question : sight \in dirtySights}, questions)
    /\ storeSights' = Without(storeSights, questions) \cup {Sight(q, InStore(q)) : q \in questions}
    /\ UNCHANGED <<ledger, intake, graph, dirtySights, results, overlay, disk>>

\* @type: (Set($sight), $question, Int) => Int;
SeenOr(seen, question, now) ==
    LET writers == {sight.writer : sight \in {s \in seen : s.question = question}}
    IN  IF writers = {} THEN now ELSE CHOOSE writer \in writers : TRUE

\* The writer that the worker settles on. None stands for the state before block 1.
\* @type: $question => Int;
Answer(question) ==
    LET writer == SeenOr(dirtySights, question, InDirty(question))
    IN  IF writer # None THEN writer ELSE SeenOr(storeSights, question, InStore(question))

\* Nothing is removed when its time is up: from then on it reads as absent.
\* @type: (Int, Int, Int) => $entry;
EntryIn(block, key, writer) ==
    LET entry == IF writer = None THEN StartState[key] ELSE results[writer].updates[key]
    IN  IF entry.expires # None /\ entry.expires < block /\ ~Has("no expiry") THEN Absent ELSE entry

\* Serial's view, for the keys and the id of one transaction.
\* @type: Int => $view;
ViewOf(p) ==
    LET block   == ledger[p].block
        id      == ledger[p].id
        writer  == [key \in LatestKeys(p) |-> Answer(Ask(p, "latest", key))]
        earlier == {q \in TxsOf(block) : q < p}
    IN  [config  |-> preparedUnder[block],
         prior   |-> [key \in PriorKeys(p) |-> EntryIn(block, key, Answer(Ask(p, "prior", key)))],
         latest  |-> [key \in DOMAIN writer |-> EntryIn(block, key, writer[key])],
         updated |-> {key \in DOMAIN writer : writer[key] \in earlier /\ ~Has("versions only")},
         blocked |-> UNION {results[q].blocks : q \in earlier} \cap WrittenKeys(p),
         usedIds |-> {i \in {id} \ {None} : i \in StartIds \/ Answer(Ask(p, "id", i)) # None},
         heldIds |-> {i \in {id} : \E q \in earlier : results[q].holdsId /\ ledger[q].id = i}]

-----------------------------------------------------------------------------
(* Deciding. The worker publishes the updates of a valid transaction, and  *)
(* the claims that even an invalid one has on the rest of its block.       *)

\* @type: $result;
Undecided == [code |-> "", updates |-> [key \in {} |-> Absent], blocks |-> {}, holdsId |-> FALSE]

\* @type: ($view, $tx) => $result;
Judge(view, tx) ==
    LET verdict == Verdict(view, tx)
    IN  [code    |-> verdict.code,
         updates |-> IF verdict = Pass THEN Updates(view, tx) ELSE Undecided.updates,
         blocks  |-> IF verdict # Pass /\ Has("only valid claims") THEN {}
                     ELSE KeysBlockedBy(view, tx),
         holdsId |-> HoldsId(tx, verdict)]

IsDoomed(p) ==
    Has("fate edges") /\ \E q \in waitsFor[p] : DOMAIN results[q].updates \cap ReadKeys(p) # {}

Decide(p) ==
    /\ IsInHand(p)
    \* Binding a value in a set makes TLC work it out only once.
    /\ \E view \in {ViewOf(p)} :
           results' = [results EXCEPT ![p] =
               IF IsDoomed(p) THEN [Undecided EXCEPT !.code = "MVCC_READ_CONFLICT"]
               ELSE Judge(view, ledger[p])]
    /\ \E keys \in {DOMAIN results'[p].updates} :
           dirty' = Indexed([key \in Keys |-> IF key \in keys THEN dirty[key] \cup {p} ELSE dirty[key]])
    /\ status' = [status EXCEPT ![p] = "decided"]
    /\ waitsFor' = [waitsFor EXCEPT ![p] = {}]
    /\ dirtySights' = {sight \in dirtySights : sight.question.reader # p}
    /\ storeSights' = {sight \in storeSights : sight.question.reader # p}
    /\ UNCHANGED <<ledger, intake, admitted, dirtyIds, evicted, disk>>

-----------------------------------------------------------------------------
(* Committing. The oldest block goes to the store once it is finished, and *)
(* readers may see some of its keys there before others.                   *)

IsCommitting(block) ==
    /\ block = committed + 1 /\ block <= admitted
    /\ \A p \in TxsOf(block) : status[p] = "finished"

UpdatedIn(block) == UNION {DOMAIN results[p].updates : p \in TxsOf(block)}

UpdatersIn(block, key) ==
    {p \in WritersOf(key) : BlockOf(p) = block /\ key \in DOMAIN results[p].updates}

Expose(block, keys) ==
    /\ IsCommitting(block)
    /\ keys \subseteq UpdatedIn(block)
    /\ store' = Indexed([key \in Keys |->
                    IF key \in keys THEN store[key] \cup UpdatersIn(block, key) ELSE store[key]])
    /\ UNCHANGED <<ledger, intake, graph, sights, results, overlay, storeIds, committed, durable>>

Commit(block) ==
    /\ IsCommitting(block)
    /\ \A key \in UpdatedIn(block) : UpdatersIn(block, key) \subseteq store[key]
    /\ storeIds' = WithIdsOf(storeIds, block)
    /\ committed' = block
    /\ UNCHANGED <<ledger, intake, graph, sights, results, overlay, store, durable>>

\* Only the block's own versions and ids go, and only once the store has them.
Evict(block) ==
    /\ block = evicted + 1
    /\ block <= committed \/ (Has("evict early") /\ IsCommitting(block))
    /\ \E txs \in {TxsOf(block)}, keys \in {UpdatedIn(block)} :
           /\ dirty' = Indexed([key \in Keys |-> IF key \notin keys THEN dirty[key]
                                                 ELSE IF Has("evict by key") THEN {}
                                                 ELSE dirty[key] \ txs])
           /\ dirtyIds' = [id \in Ids |-> IF UsesOf(id) \cap txs = {} THEN dirtyIds[id] ELSE None]
    /\ evicted' = block
    /\ UNCHANGED <<ledger, intake, graph, sights, results, disk>>

Checkpoint(block) ==
    /\ durable < block /\ block <= committed
    /\ durable' = block
    /\ UNCHANGED <<ledger, intake, graph, sights, results, overlay, store, storeIds, committed>>

\* A crash at any moment, and the start that follows. All but the checkpoint is lost.
Restart ==
    LET Survives(p) == BlockOf(p) <= durable IN
    /\ configured' = Newest({b \in ConfigBlocks : b <= durable})
    /\ preparedUnder' = [b \in Blocks |-> IF b <= durable THEN preparedUnder[b] ELSE NotPrepared]
    /\ status' = [p \in Positions |-> IF Survives(p) THEN "finished" ELSE "unseen"]
    /\ waitsFor' = [p \in Positions |-> {}]
    /\ dirtySights' = {} /\ storeSights' = {}
    /\ results' = [p \in Positions |-> IF Survives(p) THEN results[p] ELSE Undecided]
    /\ dirty' = [key \in Keys |-> {}] /\ dirtyIds' = [id \in Ids |-> None]
    /\ store' = [key \in Keys |-> {w \in store[key] : Survives(w)}]
    /\ storeIds' = IF Has("ids outlive a crash") THEN storeIds
                   ELSE [id \in Ids |-> IF Survives(storeIds[id]) THEN storeIds[id] ELSE None]
    /\ admitted' = durable /\ committed' = durable /\ evicted' = durable
    /\ UNCHANGED <<ledger, durable>>

-----------------------------------------------------------------------------
(* The specification. A module that extends this one chooses the ledger.   *)

Idle ==
    /\ configured = None /\ preparedUnder = [b \in Blocks |-> NotPrepared]
    /\ admitted = 0 /\ committed = 0 /\ evicted = 0 /\ durable = 0
    /\ status = [p \in Positions |-> "unseen"] /\ waitsFor = [p \in Positions |-> {}]
    /\ dirtySights = {} /\ storeSights = {}
    /\ results = [p \in Positions |-> Undecided]
    /\ dirty = [key \in Keys |-> {}] /\ dirtyIds = [id \in Ids |-> None]
    /\ store = [key \in Keys |-> {}] /\ storeIds = [id \in Ids |-> None]

Progress ==
    \/ \E block \in Blocks : \/ Configure(block) \/ Prepare(block) \/ Admit(block)
                             \/ \E key \in Keys : Expose(block, {key})
                             \/ Commit(block) \/ Evict(block) \/ Checkpoint(block)
    \/ \E batch \in SUBSET Positions : Dispatch(batch) \/ Finish(batch)
    \/ \E p \in Positions : Decide(p)

LookInDirty(p) == IsInHand(p) /\ \E question \in QuestionsOf(p) : ReadDirty(p, {question})
LookInStore(p) == IsInHand(p) /\ \E question \in QuestionsOf(p) : ReadStore(p, {question})

Next == Progress \/ Restart \/ \E p \in Positions : LookInDirty(p) \/ LookInStore(p)

Fairness == WF_vars(Progress)

-----------------------------------------------------------------------------
(* What must hold.                                                         *)

Start == StartAt(1, StartState, StartIds, None)

\* Serial's view before each transaction, its codes, and its state after each block.
\* @type: Seq($tx) => $history;
HistoryOf(txs) ==
    LET \* @type: (Seq($run), $tx) => Seq($run);
        Step(runs, tx) == Append(runs, Validate(Reach(runs[Len(runs)], tx), tx))
        runs == FoldLeft(Step, <<Start>>, txs)
        LastOf(block) == Newest({p \in Positions : txs[p].block = block})
    IN  [views  |-> [p \in Positions |-> Reach(runs[p], txs[p]).view],
         codes  |-> runs[Len(runs)].codes,
         states |-> [b \in Blocks \cup {0} |->
                        IF b = 0 THEN StartState ELSE EndBlock(runs[LastOf(b) + 1]).view.prior]]

History == HistoryOf(ledger)

CodesAreSerial ==
    \E codes \in {History.codes} : \A p \in Positions : IsDecided(p) => results[p].code = codes[p]

\* The state after the last committed block, leaving out a block that is half written.
StoredState ==
    [key \in Keys |->
        EntryIn(committed + 1, key, Newest({w \in store[key] : BlockOf(w) <= committed}))]

StoreIsSerial ==
    /\ StoredState = History.states[committed]
    /\ \A id \in Ids : storeIds[id] = Earliest({p \in UsesOf(id) : BlockOf(p) <= committed})

\* The part of a whole view that concerns one transaction.
\* @type: ($view, Int) => $view;
Narrow(view, p) ==
    [config  |-> view.config,
     prior   |-> [key \in PriorKeys(p) |-> view.prior[key]],
     latest  |-> [key \in LatestKeys(p) |-> view.latest[key]],
     updated |-> view.updated \cap LatestKeys(p),
     blocked |-> view.blocked \cap WrittenKeys(p),
     usedIds |-> view.usedIds \cap {ledger[p].id},
     heldIds |-> view.heldIds \cap {ledger[p].id}]

\* Stronger than equal codes: no worker ever sees anything that Serial would not.
ReadsAreSerial == \A p \in Positions : IsInHand(p) => ViewOf(p) = Narrow(History.views[p], p)

\* If the crashes stop, every transaction is decided and every block is made durable.
EveryBlockEnds == <>[][~Restart]_vars => <>[](\A b \in Blocks : b <= durable /\ b <= evicted)
=============================================================================
