------------------------- MODULE DeferredInduction --------------------------
(***************************************************************************)
(* An inductive invariant of Deferred, for Apalache. It holds at the       *)
(* start, every step keeps it, and it implies the safety properties. So    *)
(* they hold in runs of any length, at the sizes that are checked.         *)
(*                                                                         *)
(* The idea: all that a peer has, in memory, on disk or on the wire, is a  *)
(* piece of one truth that Serial fixes in advance.                        *)
(***************************************************************************)
EXTENDS Deferred

VARIABLE
    \* Like the ledger, from which it follows, it never changes.
    (* @type: { votes: Set($vote), verdicts: Set($verdict),
                versions: Set($version), blocked: Set($blocking) }; *)
    truth

\* Serial's rules on Serial's views. A vote is the same but for one thing:
\* a peer knows how a twin fared only if it decides that twin.
Truth ==
    LET views == [t \in Positions |-> SerialView(Keys, ledger, t)]
        \* @type: (Int, ($view, $tx) => a) => a;
        At(t, Rule(_, _)) == LET view == views[t]
                                 tx   == ledger[t] IN Rule(view, tx)
        verdict == [t \in Positions |-> At(t, Verdict)]
        valid   == {t \in Positions : verdict[t] = Pass}
        TrueVote(p, t) ==
            LET known == {u \in Positions :
                             IsTwin(u, t) /\ p \in Deciders(u) /\ HoldsId(ledger[u], verdict[u])}
                view  == [views[t] EXCEPT !.heldIds = {ledger[u].id : u \in known}]
                share == Share(p, t)
            IN  VoteOf(p, t, Verdict(view, share))
    IN  [votes    |-> {TrueVote(p, t) : p \in Peers, t \in Positions},
         verdicts |-> {[position |-> t, outcome |-> verdict[t]] : t \in Positions},
         versions |-> UNION {At(t, VersionsWrittenBy) : t \in valid},
         blocked  |-> UNION {At(t, BlockingsBy) : t \in Positions}]

TrueVerdicts(txs) == {v \in truth.verdicts : v.position \in txs}
TrueVersions(p, txs) == {v \in truth.versions : v.position \in txs /\ Holds(p, NamespaceOf[v.key])}
TrueBlocked(p, txs)  == {b \in truth.blocked : b.position \in txs /\ Holds(p, NamespaceOf[b.key])}

Heights == {0} \cup Blocks
TakenBy(p) == {t \in Positions : BlockOf(t) <= taken[p] /\ p \in Deciders(t)}

-----------------------------------------------------------------------------

ResultsAreTrue ==
    /\ sent \subseteq truth.votes
    /\ \A p \in Peers :
           /\ votes[p] \subseteq truth.votes
           /\ verdicts[p] = TrueVerdicts(Decided(p))
           /\ versions[p] = TrueVersions(p, Decided(p))
           /\ blocked[p]  = TrueBlocked(p, Decided(p))

\* Whatever a running peer has taken is either in its graph or decided.
NothingIsMislaid ==
    /\ up \subseteq Peers
    /\ \A p \in Peers :
           /\ height[p] \in Heights /\ taken[p] \in Heights /\ height[p] <= taken[p]
           /\ stored[p] \subseteq Decided(p) /\ Decided(p) \subseteq TakenBy(p)
           /\ \A t \in stored[p] : BlockOf(t) <= height[p]
           /\ \A vote \in votes[p] : vote.position \in open[p] \cup Decided(p)
           /\ IF p \in up THEN open[p] = TakenBy(p) \ Decided(p)
              ELSE open[p] = {} /\ taken[p] = height[p] /\ Decided(p) = stored[p]

\* Nothing is judged, or stored, ahead of what it depends on.
OrderIsKept ==
    \A p \in Peers : \A t, u \in Positions :
        p \in Deciders(u) /\ DependsOn(p, t, u) =>
            /\ t \in Decided(p) \/ HasVote(p, t, p) => u \in Decided(p)
            /\ t \in stored[p] => u \in stored[p]

Inductive == ResultsAreTrue /\ NothingIsMislaid /\ OrderIsKept

Safe == /\ VerdictsAreSerial /\ ResolvedStateIsSerial /\ PeersAgree
        /\ AppliedEverywhereOrNowhere /\ VotesNeverChange

-----------------------------------------------------------------------------
(* The ledgers: a transaction across "a" and "b", and then one in "a"      *)
(* alone, in the same block or the next, with the same id or not. Each of  *)
(* the three parts may read and scan its key at any version, write its     *)
(* value and policy in any way, and fail a policy.                         *)

OwnerOfEach     == [name \in {"a", "b"} |-> IF name = "a" THEN 1 ELSE 2]
NamespaceOfEach == [key \in {1, 2} |-> IF key = 1 THEN "a" ELSE "b"]

\* Apalache cannot type an empty set in a configuration.
\* @type: Set(Str);
NoRepair == {}

Parts  == 1..3
Unused == -9

\* @type: (Bool, a) => Set(a);
Maybe(present, x) == {y \in {x} : present}

\* @type: ((Seq($tx)) => Bool) => Bool;
WithAnyLedger(Use(_)) ==
    \E block \in 1..2, id \in {7, 8}, read, scan \in [Parts -> {Unused, None, 1, 2}],
       value \in [Parts -> {Unused, Keep, None, 1, 2}], policy \in [Parts -> {Keep, None, 5}],
       unmet \in [Parts -> {Unused, None, 5}] :
        LET Found(i, key) == Maybe(scan[i] # None, Read(key, scan[i]))
            Part(i, namespace, key) == [EmptyPart(namespace) EXCEPT
                !.unmet  = {unmet[i]},
                !.reads  = Maybe(read[i] # Unused, Read(key, read[i])),
                !.ranges = Maybe(scan[i] # Unused, Range(key, key, Found(i, key))),
                !.writes = Maybe(value[i] # Unused, Write(key, value[i], policy[i]))]
            \* @type: Seq($tx);
            chosen == <<[Transaction(1, 1, <<Part(1, "a", 1), Part(2, "b", 2)>>) EXCEPT !.id = 7],
                        [Transaction(2, block, <<Part(3, "a", 1)>>) EXCEPT !.id = id]>>
        IN  Use(chosen)

-----------------------------------------------------------------------------

Start   == WithAnyLedger(InitWith) /\ truth = Truth
Advance == Next /\ UNCHANGED truth

\* Every state that satisfies the invariant. The ranges only repeat what it says.
AnyState ==
    /\ WithAnyLedger(HasInput)
    /\ truth = Truth
    /\ sent \in SUBSET truth.votes
    /\ up \in SUBSET Peers
    /\ taken \in [Peers -> Heights]
    /\ height \in [Peers -> Heights]
    /\ open \in [Peers -> SUBSET Positions]
    /\ stored \in [Peers -> SUBSET Positions]
    /\ votes \in [Peers -> SUBSET truth.votes]
    /\ \E decided \in [Peers -> SUBSET Positions] :
           /\ verdicts = [p \in Peers |-> TrueVerdicts(decided[p])]
           /\ versions = [p \in Peers |-> TrueVersions(p, decided[p])]
           /\ blocked  = [p \in Peers |-> TrueBlocked(p, decided[p])]
    /\ Inductive
=============================================================================
