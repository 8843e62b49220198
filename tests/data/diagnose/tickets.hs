-- stm-contention: six threads share a ticket lock made of TVars. Run with -N2 -A8m.
import Control.Concurrent
import Control.Exception
import Control.Monad
import GHC.Conc

main :: IO ()
main = do
  next <- newTVarIO (0 :: Int)
  serving <- newTVarIO 0
  done <- newEmptyMVar
  forM_ [1 .. 6 :: Int] $ \_ -> forkIO $ do
    replicateM_ 40 $ do
      ticket <- atomically (readTVar next >>= \n -> writeTVar next (n + 1) >> return n)
      atomically (readTVar serving >>= \n -> when (n /= ticket) retry)
      _ <- evaluate (length (concatMap show [ticket .. ticket + 15000]))
      atomically (writeTVar serving (ticket + 1))
    putMVar done ()
  replicateM_ 6 (takeMVar done)
