--------------------------- MODULE RecordingWords ---------------------------
(* Short ways to write Ledger's records, which keep a Recording small.     *)
EXTENDS Ledger

E(version, value, policy, expires) ==
    [version |-> version, value |-> value, policy |-> policy, expires |-> expires]

W(key, value, policy, blocksToLive) ==
    [Write(key, value, policy) EXCEPT !.blocksToLive = blocksToLive]

P(invoked, definition, unusable, unmet, reads, ranges, hashedReads, writes) ==
    [namespace |-> "", invoked |-> invoked, definition |-> definition, unusable |-> unusable,
     unmet |-> unmet, reads |-> reads, ranges |-> ranges, hashedReads |-> hashedReads,
     writes |-> writes]

T(position, block, id, isConfig, envelope, structure, writeSet, parts) ==
    [Transaction(position, block, parts) EXCEPT
        !.id = id, !.isConfig = isConfig,
        !.envelope = envelope, !.structure = structure, !.writeSet = writeSet]

\* Gives each part its namespace, which only sparse peers care about.
Named(tx, names) == [tx EXCEPT !.parts = [i \in DOMAIN names |-> [tx.parts[i] EXCEPT !.namespace = names[i]]] \o <<>>]

\* A move knows a transaction only by what it wrote, and a store only by its versions.
Writer(position, block, writes) ==
    T(position, block, None, FALSE, Valid, Valid, Valid, <<P(TRUE, {}, {}, {}, {}, {}, {}, writes)>>)

V(key, position, block, entry) == [key |-> key, position |-> position, block |-> block, entry |-> entry]

\* Long scans come as stretches of keys with one version: <<first, last, version>>.
\* Each stretch is a product, because TLC unites listed sets in quadratic time.
Listed(set)        == {member : member \in set}
Found(stretches)   == Listed(UNION {[key : s[1]..s[2], version : {s[3]}] : s \in stretches})
Scanned(stretches) == Listed(UNION {{"scan"} \X (s[1]..s[2]) \X {s[3]} : s \in stretches})

R(code, updates, blocks, holdsId) ==
    [code |-> code, updates |-> updates, blocks |-> blocks, holdsId |-> holdsId]
=============================================================================
