--------------------------- MODULE VersionedStore ---------------------------
(***************************************************************************)
(* A sparse peer's store. It keeps every version of a key, so a write      *)
(* never spoils the view of an earlier transaction that is still open, and *)
(* a block number is all that it takes to pin a view.                      *)
(***************************************************************************)
EXTENDS Serial

(*
  @typeAlias: version = { key: Int, position: Int, block: Int, entry: $entry };

  What the transaction at `position` left under `key`: Absent if it deleted it.
*)
VersionedStoreTypes == TRUE

\* @type: ($view, $tx) => Set($version);
VersionsWrittenBy(view, tx) ==
    LET updates == Updates(view, tx)
    IN  {[key |-> key, position |-> tx.position, block |-> tx.block, entry |-> updates[key]] :
            key \in DOMAIN updates}

\* @type: (Set($version), Int) => Set($version);
ThroughBlock(versions, block) == {v \in versions : v.block <= block}

\* @type: (Set($version), Int) => Set($version);
BeforePosition(versions, position) == {v \in versions : v.position < position}

\* The newest version of each key, unless it is a deletion or has expired
\* by the end of `block`. Expiry writes nothing, so it waits for nothing.
\* @type: (Set($version), Int) => Set($version);
Live(versions, block) ==
    {v \in versions :
        /\ Exists(v.entry)
        /\ v.entry.expires = None \/ v.entry.expires > block
        /\ \A other \in versions : other.key = v.key => other.position <= v.position}

\* @type: (Set(Int), Set($version), Int) => (Int -> $entry);
StateOf(keys, versions, block) ==
    [key \in keys |->
        LET ofKey == {v \in versions : v.key = key}
            live  == Live(ofKey, block)
        IN  IF live = {} THEN Absent ELSE (CHOOSE v \in live : TRUE).entry]

\* @type: (Set(Int), Set($version), Int) => (Int -> $entry);
StateAfter(keys, versions, block) == StateOf(keys, ThroughBlock(versions, block), block)

\* The state on which `tx` is judged and its writes are merged.
\* @type: (Set(Int), Set($version), $tx) => (Int -> $entry);
StateBefore(keys, versions, tx) ==
    StateOf(keys, BeforePosition(versions, tx.position), tx.block - 1)
=============================================================================
