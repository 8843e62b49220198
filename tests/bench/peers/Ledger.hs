-- Clerks post entries from a channel to shared accounts. The argument is the number of entries.
import Control.Concurrent
import Control.Exception
import Control.Monad
import qualified Data.IntMap.Strict as IntMap
import GHC.Conc (labelThread)
import System.Environment

checksum :: Int -> Int
checksum entry = length (words (concatMap (\digit -> show (digit * entry) ++ " ") [1 .. 300]))

main :: IO ()
main = do
  [entries] <- map read <$> getArgs
  inbox <- newChan
  accounts <- newMVar IntMap.empty
  done <- newEmptyMVar
  let clerk = readChan inbox >>= maybe (putMVar done ()) (\entry -> post entry >> clerk)
      post entry = do
        amount <- evaluate (checksum entry)
        modifyMVar_ accounts (evaluate . IntMap.insertWith (+) (entry `mod` 97) amount)
  replicateM_ 3 (forkIO clerk >>= flip labelThread "clerk")
  writeList2Chan inbox (map Just [1 .. entries] ++ replicate 3 Nothing)
  replicateM_ 3 (takeMVar done)
  readMVar accounts >>= print . sum
