----------------------------- MODULE MCPipeline -----------------------------
(***************************************************************************)
(* Pipeline at sizes that TLC can exhaust. A configuration picks a menu of *)
(* transactions, and every ledger that can be made from it is checked,     *)
(* with every way of cutting it into the given number of blocks.           *)
(***************************************************************************)
EXTENDS Pipeline, FiniteSets

CONSTANT
    \* @type: Int => Set($tx);
    Menu(_) \* The transactions that may stand at a position.

-----------------------------------------------------------------------------
(* Key 1 is in the store at the start, and key 2 is not.                   *)

Old == 9 \* A version from before block 1.
Guarded == 5 \* A key-level policy.

\* @type: Int => (Int -> $entry);
Holding(policy) ==
    [key \in Keys |-> IF key = 1 THEN [Absent EXCEPT !.version = Old, !.value = Old, !.policy = policy]
                      ELSE Absent]
PlainStart   == Holding(None)
GuardedStart == Holding(Guarded)

\* @type: $part => $tx;
Doing(part) == Transaction(None, None, <<part>>)
Nothing     == EmptyPart("a")

\* @type: (Set($read), Set($write)) => $tx;
Tx(reads, writes) == Doing([Nothing EXCEPT !.reads = reads, !.writes = writes])
\* @type: $write => $tx;
Writing(write)    == Tx({}, {write})
Reading(key, at)  == Tx({Read(key, at)}, {})
Scanning(found)   == Doing([Nothing EXCEPT !.ranges = {Range(1, 2, found)}])
\* @type: ($tx, Int) => $tx;
Failing(tx, policy) == [tx EXCEPT !.parts = <<[tx.parts[1] EXCEPT !.unmet = {policy}]>>]

\* Blind writes, deletes, and reads of any version: a peer that lags reads old ones.
PointMenu(p) ==
    {Writing(Put(1, p)), Writing(Delete(1)), Tx({Read(1, Old)}, {Put(1, p)})}
    \cup {Reading(1, version) : version \in 0..(p - 1)}

RangeMenu(p) ==
    {Writing(Put(2, p)), Writing(Delete(1)), Scanning({Read(1, Old)}),
     Scanning({Read(1, Old), Read(2, 1)}), Scanning({})}

\* With GuardedStart. The second transaction is endorsed but fails on its read.
PolicyMenu(p) ==
    {Writing(SetPolicy(1, None)), Tx({Read(1, None)}, {SetPolicy(1, 6)}), Writing(Delete(1)),
     Writing(Put(1, p)), Failing(Writing(Put(1, p)), Guarded)}

\* Key 1 defines the chaincode.
DefinitionMenu(p) ==
    LET invoking == Doing([Nothing EXCEPT !.definition = {1}])
    IN  {Writing(Put(1, 7)), Writing(Delete(1)), Failing(invoking, Old), Failing(invoking, 7)}

IdMenu(p) ==
    {[tx EXCEPT !.id = id] : tx \in {Doing(Nothing), Failing(Doing(Nothing), None)}, id \in {None, 1}}

ConfigMenu(p) ==
    {[Transaction(None, None, <<>>) EXCEPT !.isConfig = TRUE]}
    \cup {[Writing(Put(1, p)) EXCEPT !.revokedIn = {config}] : config \in {1, 2}}

\* Key 2 is private, and key 1 gives a block something else to hold.
ExpiryMenu(p) ==
    LET Seeing(version) == Doing([Nothing EXCEPT !.hashedReads = {Read(2, version)}])
    IN  IF p = 1 THEN {Writing([Put(2, p) EXCEPT !.blocksToLive = 1])}
        ELSE {Seeing(1), Writing([SetPolicy(2, Guarded) EXCEPT !.blocksToLive = 1])}

\* A little of everything, on both keys.
MixedMenu(p) ==
    {[Writing(Write(2, p, Guarded)) EXCEPT !.id = 1], Writing(Delete(1)),
     [Failing(Writing(Put(2, p)), Guarded) EXCEPT !.id = 1],
     Tx({Read(1, Old)}, {Put(1, p), Put(2, p)}), Tx({Read(2, 1)}, {SetPolicy(1, Guarded)}),
     Scanning({Read(1, Old)})}

\* Writers of one key and then a reader, for the races with commit and eviction.
RaceMenu(p) ==
    IF p + 1 \in Positions THEN {[Tx({}, {Put(1, p), Put(2, p)}) EXCEPT !.id = p]}
    ELSE {Reading(1, 1), [Scanning({Read(1, Old)}) EXCEPT !.id = 1]}

-----------------------------------------------------------------------------

Cuts == {cut \in [Positions -> Blocks] :
            /\ {cut[p] : p \in Positions} = Blocks
            /\ \A p \in Positions \ {1} : cut[p - 1] <= cut[p]}

\* @type: (Int -> Int) => Set(Seq($tx));
LedgersCutAs(cut) ==
    LET \* @type: $tx => Bool;
        Fits(tx) == tx.isConfig => \A p \in Positions : cut[p] = tx.block => p = tx.position
        Choices(p) == {tx \in {[t EXCEPT !.position = p, !.block = cut[p]] : t \in Menu(p)} : Fits(tx)}
        \* @type: (Set(Seq($tx)), Int) => Set(Seq($tx));
        Extend(ledgers, p) == {Append(txs, tx) : txs \in ledgers, tx \in Choices(p)}
    IN  FoldLeft(Extend, {<<>>}, SubSeq(<<1, 2, 3, 4, 5, 6>>, 1, Cardinality(Positions)))

Ledgers == UNION {LedgersCutAs(cut) : cut \in Cuts}

Init == ledger \in Ledgers /\ Idle
Spec == Init /\ [][Next]_vars /\ Fairness

\* TLC works this table out once, where it would run Serial again in every state.
\* It searches a table entry by entry, so the ledgers are grouped by their first half.
Half == Cardinality(Positions) \div 2
Histories == [start \in {SubSeq(txs, 1, Half) : txs \in Ledgers} |->
                 [txs \in {l \in Ledgers : SubSeq(l, 1, Half) = start} |-> HistoryOf(txs)]]
KnownHistory == Histories[SubSeq(ledger, 1, Half)][ledger]

-----------------------------------------------------------------------------
(* Two ways to visit fewer states.                                         *)

\* A look changes nothing that others can see, and ReadsAreSerial judges each
\* answer by itself. So it is enough to take one question apart at a time.
OneLookAtATime == Cardinality({sight.question : sight \in dirtySights \cup storeSights}) <= 1

\* For many ledgers: all blocks enter at once, the scheduler reacts at once, and
\* there are no crashes. Reads, verdicts, commits and evictions still interleave.
Eager ==
    LET decided == {p \in Positions : status[p] = "decided"}
        ready   == {p \in Positions : status[p] = "waiting" /\ \A q \in waitsFor[p] : IsDecided(q)}
        next    == admitted + 1
    IN  IF next \in Blocks THEN Configure(next) \/ Prepare(next) \/ Admit(next)
        ELSE IF decided # {} THEN Finish(decided)
        ELSE IF ready # {} THEN Dispatch(ready)
        ELSE \/ \E p \in Positions : LookInDirty(p) \/ Decide(p)
             \/ \E key \in Keys : Expose(committed + 1, {key})
             \/ Commit(committed + 1) \/ Evict(evicted + 1)
             \/ evicted \in Blocks /\ evicted + 1 \notin Blocks /\ UNCHANGED vars

-----------------------------------------------------------------------------
(* Each of these denies a state that the checks would be hollow without.   *)

NeverDecidesOutOfOrder ==
    ~\E p, q \in Positions : BlockOf(p) < BlockOf(q) /\ ~IsDecided(p) /\ results[q].code = Valid

NeverBatchesAChain ==
    ~\E p \in Positions : status[p] = "running" /\ \E q \in waitsFor[p] : status[q] = "running"

NeverReadsWhatIsThenEvicted ==
    ~\E sight \in dirtySights : sight.writer # None /\ BlockOf(sight.writer) <= evicted

NeverReadsAHalfWrittenBlock ==
    ~\E sight \in storeSights : /\ BlockOf(sight.writer) > committed
                                /\ \E key \in UpdatedIn(committed + 1) : store[key] = {}

NeverLosesACommit == [][committed' >= committed \/ durable = 0]_vars
=============================================================================
